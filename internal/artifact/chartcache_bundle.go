package artifact

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// AddonImage names an image of the owner's as containerd does.
func AddonImage(owner, image, arch string) (Ref, error) {
	parsed, err := name.ParseReference(image)
	if err != nil {
		return Ref{}, fmt.Errorf("%s: %w", owner, err)
	}
	whole := parsed.Name()
	if rest, onHub := strings.CutPrefix(whole, name.DefaultRegistry+"/"); onHub {
		whole = "docker.io/" + rest
	}
	return Ref{Name: addonImages + owner, Version: whole, Arch: arch}, nil
}

// Images lists those that the bundle holds for the owner, for every architecture.
func (c *ChartCache) Images(owner string) (refs []Ref) {
	if c.bundle != nil {
		for _, e := range c.bundle.index.Artifacts {
			if e.Name == addonImages+owner {
				refs = append(refs, e.Ref)
			}
		}
	}
	return refs
}

// AddTo adds the images, and every file that has been taken from the cache, to the bundle in dir.
func (c *ChartCache) AddTo(ctx context.Context, dir string, images []Ref, progress func(Ref)) error {
	to := &store{dir: dir}
	if _, err := to.readIndexOrEmpty(); err != nil {
		return err
	}
	var added index
	for key, content := range c.taken.Range {
		ref := Ref{Name: addonFiles + key.(string)}
		progress(ref)
		e, err := to.put(ref, copying(bytes.NewReader(content.([]byte))))
		if err != nil {
			return err
		}
		added.Artifacts = append(added.Artifacts, e)
	}
	for _, ref := range images {
		var from Source = c.mirrored
		progress(ref)
		if c.takesFromBundle(ctx, ref) {
			from = c.bundle
		}
		e, err := to.copyFrom(ctx, from, ref)
		if err != nil {
			return err
		}
		added.Artifacts = append(added.Artifacts, e)
	}
	if added.Artifacts == nil {
		return nil
	}
	return to.record(ctx, added)
}

func (c *ChartCache) takesFromBundle(ctx context.Context, ref Ref) bool {
	return c.bundle.holds(ref) && (!c.Repairs || c.bundle.intact(ctx, ref))
}

// intact reports whether the bundle holds ref, with the right content.
func (b *Bundle) intact(ctx context.Context, ref Ref) bool {
	_, err := b.Fetch(ctx, ref)
	return err == nil
}

func (b *Bundle) holds(ref Ref) (found bool) {
	if b != nil {
		_, found = b.index.find(ref)
	}
	return found
}
