package manifest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/kubeobj"
)

// maxDepth also ends a loop of links.
const maxDepth = 16

// Source returns objects, which its caller does not change.
type Source = func(context.Context) ([]kubeobj.Object, error)

// Once makes a source that is read a single time, so that a run applies what its plan showed.
func Once(source Source) Source {
	var once sync.Once
	var objects []kubeobj.Object
	var err error
	return func(ctx context.Context) ([]kubeobj.Object, error) {
		once.Do(func() { objects, err = source(ctx) })
		return objects, err
	}
}

// At is the source of the objects at the locations, in their order.
func At(cache *artifact.ChartCache, locations ...config.Location) Source {
	return Once(func(ctx context.Context) ([]kubeobj.Object, error) {
		var r reader
		// What cannot be downloaded now must not hide a mistake in the rest.
		var downloading error
		for _, location := range locations {
			before := len(r.objects)
			shown := string(location)
			var err error
			if address, digest := location.URL(); address == "" {
				err = r.path(shown, 0)
			} else if data, failure := cache.URL(ctx, address, digest); failure != nil {
				downloading = failure
				continue
			} else {
				shown, _, _ = strings.Cut(address, "?")
				err = r.add(shown, data)
			}
			if err == nil && len(r.objects) == before {
				// Taken at its word, an empty folder would prune everything.
				err = errors.New(shown + " holds no objects")
			}
			if err != nil {
				return nil, fail.Invalid.Errorf("%w", err).Then("correct it, or take it out of the cluster file")
			}
		}
		return r.objects, downloading
	})
}

type reader struct {
	objects []kubeobj.Object
	size    int
}

func (r *reader) add(name string, data []byte) error {
	objects, err := Parse(data)
	r.objects = append(r.objects, objects...)
	r.size += len(data)
	if r.size > maxMiB<<20 || len(r.objects) > maxObjects {
		err = errTooLarge
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (r *reader) path(path string, depth int) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case depth > maxDepth:
		return fmt.Errorf("%s is more than %d folders deep", path, maxDepth)
	case info.IsDir():
		return r.folder(path, depth)
	case isKustomization(path):
		return r.kustomization(filepath.Dir(path))
	}
	data, err := readFile(path)
	if err != nil {
		return err
	}
	return r.add(path, data)
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, maxMiB<<20+1))
}

func (r *reader) folder(dir string, depth int) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return isKustomization(e.Name()) }) {
		return r.kustomization(dir)
	}
	for _, e := range entries {
		path := filepath.Join(dir, e.Name())
		info, err := os.Stat(path)
		isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
		if strings.HasPrefix(e.Name(), ".") || !isManifest && (err != nil || !info.IsDir()) {
			continue
		}
		if err := r.path(path, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func isKustomization(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}
