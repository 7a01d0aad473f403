// Package helm keeps Helm releases installed. It is the one package that uses Helm's SDK.
package helm

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/loader/archive"

	"slipway/internal/addon"
	"slipway/internal/artifact"
	"slipway/internal/kubeobj"
)

// Spec is a release as it should be.
type Spec struct {
	// Path is a chart on this computer. Without it, Repo, Name and Version name one.
	Path, Repo, Name, Version string
	Access                    artifact.Access
	Target                    addon.Release

	ValuesFiles []string
	// Layers are laid over those, each over the one before.
	Layers []map[string]any
	// Secrets are the texts among the values that are never shown.
	Secrets []string
	// Patch, if set, changes what the chart offers no value for.
	Patch func(kubeobj.Object)
}

// Env is what every release of a cluster shares.
type Env struct {
	// UID marks the releases that slipway installs.
	UID string
	// Kubernetes is the version to render for where there is no API to ask.
	Kubernetes string
	ChartCache *artifact.ChartCache
}

// Chart implements addon.Chart. Making one reads nothing, and it reads each thing once.
type Chart struct {
	Spec
	env Env

	loading sync.Mutex
	files   []*archive.BufferedFile
	// encodedValues are JSON, because Helm changes the values that it is given.
	encodedValues func() ([]byte, error)
	// shown is the data whose deletion the plan has shown.
	shown []kubeobj.Ref
	stays addon.Stays
	// derived is what the last Render made of the secrets.
	derived []string
	// takesOver is set if the plan has shown that the release is somebody else's.
	takesOver bool
}

// New makes a Chart.
func New(env Env, spec Spec) *Chart {
	c := &Chart{Spec: spec, env: env}
	c.encodedValues = sync.OnceValues(c.mergeValues)
	return c
}

// Release implements addon.Chart.
func (c *Chart) Release() addon.Release { return c.Target }

// Mask implements addon.Chart.
func (c *Chart) Mask() kubeobj.Mask {
	return kubeobj.Mask{Secrets: slices.Concat(c.Secrets, c.derived)}
}

// Check implements addon.Chart.
func (c *Chart) Check(ctx context.Context) error {
	if _, err := c.encodedValues(); err != nil {
		return err
	}
	_, err := c.load(ctx)
	return err
}

const descriptionStart = "Applied by slipway, from source "

// description returns the text that is stored with each revision. It tells whether the chart is still the same without downloading it.
// Helm replaces it whenever somebody else upgrades the release or rolls it back.
func (c *Chart) description(ctx context.Context) (string, error) {
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, c.Repo, c.Name, strings.TrimPrefix(c.Version, "v"), c.Patch != nil)
	if c.Path != "" {
		files, err := c.read(ctx)
		if err != nil {
			return "", err
		}
		for _, file := range files {
			// Git may check the same chart out with either line ending.
			_, _ = fmt.Fprintf(hash, "%q %q\n", file.Name, strings.ReplaceAll(string(file.Data), "\r\n", "\n"))
		}
	}
	return fmt.Sprintf("%s%.8x", descriptionStart, hash.Sum(nil)), nil
}
