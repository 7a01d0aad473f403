package gitops

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"slipway/internal/addon"
	"slipway/internal/addon/manifest"
	"slipway/internal/kubeobj"
)

const (
	// The library has no releases.
	libraryCommit = "1946bc28e1337b90b7e675e3f0fa94aa2e92fd6e"
	// libraryLimit is what its archive may expand to.
	libraryLimit = 512 << 20
)

// Library returns the add-on of Gatekeeper's templates, which follows the named one.
func (s Setup) Library(gatekeeper string) addon.Addon {
	a := addon.Addon{
		Name: Library, Title: "Gatekeeper's library at " + libraryCommit[:7], After: []string{gatekeeper},
		Namespace: "default", KeepShared: true,
	}
	if s.Policy.From != "" {
		a.Title = "the templates in gitops.policy.from"
		a.Objects = manifest.At(s.ChartCache, s.Policy.From)
		return a
	}
	a.Objects = manifest.Once(func(ctx context.Context) ([]kubeobj.Object, error) {
		archive, err := s.ChartCache.Release(ctx,
			"https://github.com/open-policy-agent/gatekeeper-library/archive/"+libraryCommit+".tar.gz", "")
		if err != nil {
			return nil, err
		}
		templates, err := templatesIn(archive)
		if err != nil {
			return nil, fmt.Errorf("reading the archive of Gatekeeper's library: %w", err)
		}
		return templates, nil
	})
	return a
}

func templatesIn(archive []byte) (templates []kubeobj.Object, _ error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	for files := tar.NewReader(io.LimitReader(unzipped, libraryLimit)); ; {
		header, err := files.Next()
		switch {
		case errors.Is(err, io.EOF) && templates == nil:
			return nil, errors.New("it holds no templates")
		case errors.Is(err, io.EOF):
			return templates, nil
		case err != nil:
			return nil, err
		}
		if wanted, _ := path.Match("*/library/*/*/template.yaml", header.Name); !wanted {
			continue
		}
		text, err := io.ReadAll(files)
		if err != nil {
			return nil, err
		}
		objects, err := manifest.Parse(text)
		templates = append(templates, objects...)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", header.Name, err)
		}
	}
}
