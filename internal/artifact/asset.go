package artifact

import (
	"context"
	"fmt"
	"io"
	"path"

	"slipway/internal/fail"
)

func (d *Downloads) publishedDigest(ctx context.Context, a asset) (string, error) {
	checksums, err := d.getText(ctx, a.checksumURL)
	if err != nil {
		return "", err
	}
	digest, ok := a.digestIn(checksums)
	if !ok {
		return "", fmt.Errorf("%s has no checksum for %s", a.checksumURL, path.Base(a.url))
	}
	return digest, nil
}

// downloadAsset stores ref and whatever else its asset holds. Nothing is unpacked before the checksum has matched.
func (d *Downloads) downloadAsset(ctx context.Context, ref Ref, a asset) ([]entry, error) {
	want, err := d.publishedDigest(ctx, a)
	if err != nil {
		return nil, err
	}
	var staged *stagedFile
	err = d.retry(ctx, func() (err error) {
		staged, err = d.cache.stage(func(w io.Writer) error { return d.get(ctx, a.url, w, d.sizeLimit) })
		return err
	})
	if err != nil {
		return nil, err
	}
	defer staged.discard()
	if staged.digest != want {
		return nil, fail.Failed.Errorf("%s has digest %s, but its published checksum is %s", a.url, staged.digest, want).
			Then("do not use this file; check the mirror or proxy that served it")
	}
	if a.members == nil {
		e, err := d.cache.keep(ref, staged)
		return []entry{e}, err
	}
	entries, err := d.cache.extract(staged.content(), a.members, d.sizeLimit)
	if err != nil {
		return nil, fmt.Errorf("unpacking %s: %w", a.url, err)
	}
	return entries, nil
}
