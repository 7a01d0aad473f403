package helm

import (
	"bytes"
	"context"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	anychart "helm.sh/helm/v4/pkg/chart"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/registry"
	"sigs.k8s.io/yaml"

	"slipway/internal/artifact"
	"slipway/internal/fail"
)

// load returns a chart of the caller's own, since rendering changes it.
func (c *Chart) load(ctx context.Context) (*chart.Chart, error) {
	files, err := c.read(ctx)
	if err != nil {
		return nil, err
	}
	// The loader renames the files of subcharts in place.
	copies := make([]*archive.BufferedFile, len(files))
	for i, file := range files {
		copies[i] = new(*file)
	}
	loaded, err := loader.LoadFiles(copies)
	if err != nil {
		return nil, c.unreadable(err)
	}
	if loaded.Metadata.Type == "library" {
		return nil, fail.Invalid.Errorf("%s is a library, and holds nothing to install", loaded.Name()).Then("name a chart that uses it")
	}
	var dependencies []anychart.Dependency
	for _, dependency := range loaded.Metadata.Dependencies {
		dependencies = append(dependencies, dependency)
	}
	if err := action.CheckDependencies(loaded, dependencies); err != nil {
		incomplete := fail.Invalid.Errorf("chart %s: %w", loaded.Name(), err)
		if info, err := os.Stat(c.Path); err == nil && info.IsDir() {
			return nil, incomplete.Then("run `helm dependency update %s`", fail.Quote(c.Path))
		}
		return nil, incomplete.Then("use an archive of it that was packaged with its dependencies")
	}
	return loaded, nil
}

func (c *Chart) unreadable(err error) error {
	return fail.Invalid.Errorf("reading the chart %s: %w", c.Path+c.Name, err).Then("name a chart's folder or archive that helm lint accepts")
}

func (c *Chart) read(ctx context.Context) ([]*archive.BufferedFile, error) {
	c.loading.Lock()
	defer c.loading.Unlock()
	if c.files != nil {
		return c.files, nil
	}
	var loaded *chart.Chart
	var err error
	if c.Path != "" {
		loaded, err = loader.Load(c.Path)
	} else {
		var packed []byte
		if packed, err = c.env.ChartCache.Get(ctx, c.Repo+"/"+c.Name+":"+strings.TrimPrefix(c.Version, "v"), c.download); err != nil {
			return nil, err
		}
		loaded, err = loader.LoadArchive(bytes.NewReader(packed))
	}
	if err != nil {
		return nil, c.unreadable(err)
	}
	for _, file := range loaded.Raw {
		c.files = append(c.files, &archive.BufferedFile{Name: file.Name, Data: file.Data})
	}
	return c.files, nil
}

// listing is one version of a chart in a repository's index.
type listing struct {
	Version string   `json:"version"`
	URLs    []string `json:"urls"`
	Digest  string   `json:"digest"`
}

func (c *Chart) download(ctx context.Context) (packed []byte, err error) {
	if repository, inRegistry := strings.CutPrefix(c.Repo, "oci://"); inRegistry {
		packed, err = c.pull(ctx, path.Join(repository, c.Name)+":"+c.Version)
	} else {
		packed, err = c.downloadListed(ctx)
	}
	if err != nil {
		return nil, err
	}
	// What is no chart, such as a proxy's login page, must not get into the cache.
	if _, err := loader.LoadArchive(bytes.NewReader(packed)); err != nil {
		return nil, fail.Refused.Errorf("what %s serves as %s %s is no chart: %w", c.Repo, c.Name, c.Version, err).
			Then("check the address and any login")
	}
	return packed, nil
}

func (c *Chart) pull(ctx context.Context, reference string) ([]byte, error) {
	// A tag cannot hold a plus sign.
	return c.env.ChartCache.Layer(ctx, c.Access, strings.ReplaceAll(reference, "+", "_"), registry.ChartLayerMediaType)
}

func (c *Chart) downloadListed(ctx context.Context) ([]byte, error) {
	text, err := c.env.ChartCache.Download(ctx, c.Access, c.Repo+"/index.yaml", "")
	if err != nil {
		return nil, err
	}
	var index struct {
		Entries map[string][]listing `json:"entries"`
	}
	if yaml.Unmarshal(text, &index) != nil || index.Entries == nil {
		return nil, fail.Refused.Errorf("%s/index.yaml is not the index of a chart repository", c.Repo).
			Then("give the address that helm repo add takes")
	}
	listings := index.Entries[c.Name]
	i := slices.IndexFunc(listings, func(l listing) bool {
		return strings.TrimPrefix(l.Version, "v") == strings.TrimPrefix(c.Version, "v") && len(l.URLs) > 0
	})
	switch {
	case len(listings) == 0:
		return nil, fail.Refused.Errorf("%s has no chart %s", c.Repo, c.Name).Then("correct its name")
	case i < 0:
		return nil, fail.Refused.Errorf("%s has no version %s of %s", c.Repo, c.Version, c.Name).
			Then("choose one that it has, such as %s", listings[0].Version)
	}
	if reference, inRegistry := strings.CutPrefix(listings[i].URLs[0], "oci://"); inRegistry {
		return (&Chart{env: c.env, Spec: Spec{Access: artifact.Access{Pinned: c.Access.Pinned}}}).pull(ctx, reference)
	}
	repository, err := url.Parse(c.Repo + "/")
	if err != nil {
		return nil, err
	}
	address, err := repository.Parse(listings[i].URLs[0])
	if err != nil {
		return nil, err
	}
	access := c.Access
	if address.Scheme != repository.Scheme || address.Host != repository.Host {
		access.Login = nil
	}
	return c.env.ChartCache.Download(ctx, access, address.String(), strings.TrimPrefix(listings[i].Digest, "sha256:"))
}
