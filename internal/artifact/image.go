package artifact

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// WriteImage writes image as an archive that ctr, docker and podman all load under the name ref.Tag().
func WriteImage(w io.Writer, ref Ref, image v1.Image) error {
	tag, err := name.NewTag(ref.Tag())
	if err != nil {
		return err
	}
	return tarball.Write(tag, image, w)
}

// remoteImage reads the manifest and configuration. Layers are read, and checked against the manifest, on demand.
func (d *Downloads) remoteImage(ctx context.Context, ref Ref) (v1.Image, error) {
	tag, err := name.ParseReference(ref.Image())
	if err != nil {
		return nil, err
	}
	image, err := remote.Image(tag,
		remote.WithContext(ctx),
		d.login(ref),
		remote.WithTransport(d.client.Transport),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: ref.Arch}),
		remote.WithRetryStatusCodes(), // Downloads.retry repeats the whole pull instead
	)
	if err != nil {
		return nil, err
	}
	config, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	// A tag with a single manifest is served whatever platform was asked for.
	if config.Architecture != ref.Arch {
		return nil, fmt.Errorf("%s is built for %q", ref.Image(), config.Architecture)
	}
	return image, nil
}

// login is the user's own, from docker login, for an add-on's image that does not come through a mirror.
func (d *Downloads) login(ref Ref) remote.Option {
	if d.mirror == nil && strings.HasPrefix(ref.Name, addonImages) {
		return remote.WithAuthFromKeychain(authn.DefaultKeychain)
	}
	return remote.WithAuth(authn.Anonymous)
}

func (d *Downloads) checkImage(ctx context.Context, ref Ref) error {
	return d.retry(ctx, func() error {
		_, err := d.remoteImage(ctx, ref)
		return err
	})
}

func (d *Downloads) pullImage(ctx context.Context, ref Ref) ([]entry, error) {
	var e entry
	err := d.retry(ctx, func() error {
		image, err := d.remoteImage(ctx, ref)
		if err != nil {
			return err
		}
		e, err = d.cache.put(ref, func(w io.Writer) error { return WriteImage(w, ref, image) })
		return err
	})
	return []entry{e}, err
}
