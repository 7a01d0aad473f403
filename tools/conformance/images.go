package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"runtime"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// The annotations of each image in the layout's index, which test/harness reads.
const (
	nameAnnotation = "org.opencontainers.image.ref.name"
	kindAnnotation = "slipway.kind"

	upstream = "upstream"
	standIn  = "stand-in"
)

const probeTime = 10 * time.Second

// pull adds the images to the layout, and returns those whose registry does not answer or does not have them.
// Any other failure is an error, so that a passing fault does not leave a stand-in in the cache.
func pull(ctx context.Context, log io.Writer, dir string, images []string) (missing []string, _ error) {
	answers := map[name.Registry]bool{}
	for _, image := range images {
		tag, err := name.NewTag(image, name.StrictValidation)
		if err != nil {
			return nil, err
		}
		if _, probed := answers[tag.Registry]; !probed {
			err := probe(ctx, tag.Registry)
			if err != nil {
				_, _ = fmt.Fprintf(log, "conformance: %s does not answer, so its images get stand-ins: %v\n", tag.Registry, err)
			}
			answers[tag.Registry] = err == nil
		}
		if !answers[tag.Registry] {
			missing = append(missing, image)
			continue
		}

		pulled, err := remote.Image(tag, remote.WithContext(ctx), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
		if isNotFound(err) {
			_, _ = fmt.Fprintf(log, "conformance: %s does not exist, so it gets a stand-in\n", image)
			missing = append(missing, image)
			continue
		}
		if err == nil {
			err = add(dir, image, upstream, pulled)
		}
		if err != nil {
			return nil, fmt.Errorf("pulling %s: %w", image, err)
		}
	}
	return missing, nil
}

// probe returns nil if the registry answers an anonymous client.
func probe(ctx context.Context, registry name.Registry) error {
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	_, err := transport.NewWithContext(ctx, registry, authn.Anonymous, remote.DefaultTransport, nil)
	return err
}

func isNotFound(err error) bool {
	var refusal *transport.Error
	return errors.As(err, &refusal) && refusal.StatusCode == http.StatusNotFound
}

// pack adds a stand-in to the layout. The archives are its layers, lowest first.
func pack(dir, image, configJSON string, archives []string) error {
	config := v1.Config{
		Env: []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
		// The label gives each tag an ID of its own, as upstream's have. Tests change a pod from one tag to another.
		Labels: map[string]string{"slipway.stands-in-for": image},
	}
	decoder := json.NewDecoder(strings.NewReader(configJSON))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&config); err != nil {
		return fmt.Errorf("the configuration of %s: %w", image, err)
	}
	packed, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return err
	}
	for _, archive := range archives {
		layer, err := tarball.LayerFromFile(archive)
		if err != nil {
			return err
		}
		if packed, err = mutate.AppendLayers(packed, layer); err != nil {
			return err
		}
	}
	return add(dir, image, standIn, packed)
}

// add writes an image to the layout, which it makes if there is none.
func add(dir, image, kind string, content v1.Image) error {
	path, err := layout.FromPath(dir)
	if errors.Is(err, fs.ErrNotExist) {
		path, err = layout.Write(dir, empty.Index)
	}
	if err != nil {
		return err
	}
	return path.AppendImage(content, layout.WithAnnotations(map[string]string{nameAnnotation: image, kindAnnotation: kind}))
}
