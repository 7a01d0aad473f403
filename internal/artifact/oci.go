package artifact

import (
	"context"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Layer downloads the layer of that media type from an artifact in a registry, checked against its manifest.
func (c *ChartCache) Layer(ctx context.Context, access Access, reference, mediaType string) (content []byte, _ error) {
	tag, err := name.NewTag(reference)
	if err != nil {
		return nil, explainDownload(err)
	}
	d := c.downloads(access)
	login := remote.WithAuthFromKeychain(authn.DefaultKeychain)
	if password, given := access.Login.Password(); given {
		login = remote.WithAuth(&authn.Basic{Username: access.Login.Username(), Password: password})
	} else if access.Pinned {
		login = remote.WithAuth(authn.Anonymous)
	}
	err = d.retry(ctx, func() (err error) {
		content, err = readLayer(tag, mediaType, remote.WithContext(ctx), remote.WithTransport(d.client.Transport),
			remote.WithRetryStatusCodes(), login)
		return err
	})
	if err != nil {
		return nil, explainDownload(fmt.Errorf("%s: %w", reference, err))
	}
	return content, nil
}

func readLayer(tag name.Tag, mediaType string, options ...remote.Option) ([]byte, error) {
	image, err := remote.Image(tag, options...)
	if err != nil {
		return nil, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	for _, listed := range manifest.Layers {
		if string(listed.MediaType) != mediaType || listed.Size > chartSizeLimit {
			continue
		}
		layer, err := image.LayerByDigest(listed.Digest)
		if err != nil {
			return nil, err
		}
		content, err := layer.Compressed()
		if err != nil {
			return nil, err
		}
		defer func() { _ = content.Close() }()
		return io.ReadAll(content)
	}
	return nil, fmt.Errorf("it has no layer of type %s, of up to %d MiB", mediaType, chartSizeLimit>>20)
}
