package cluster

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

const (
	artifactsStep    = "cluster/artifacts"
	parallelFetching = 6
)

// chooseSource prefers the given bundle, then the one last used if it is still there, then downloads.
func (c *Cluster) chooseSource() error {
	given := c.options.Bundle != ""
	bundle, err := c.chooseBundle()
	if err != nil {
		return err
	}
	options := artifact.Options{Edition: c.traits.Edition}
	if site := c.config.Artifacts; site != nil {
		options.Mirror = site.At(site.Mirror, c.value)
	}
	switch downloads := artifact.NewDownloads(options); {
	case bundle == nil:
		c.source = downloads
	case c.options.WritesBundle && !given:
		c.source = artifact.Fallback{Bundle: bundle.Of(c.traits.Edition), Other: downloads}
	default:
		c.source = bundle.Of(c.traits.Edition)
	}
	if c.options.World.Artifacts != nil {
		c.source = c.options.World.Artifacts
	}
	c.shelf = artifact.NewShelf(bundle, options)
	c.shelf.Keep = c.options.Write
	return nil
}

func (c *Cluster) chooseBundle() (_ *artifact.Bundle, err error) {
	if c.options.Bundle != "" {
		if c.options.Bundle, err = filepath.Abs(c.options.Bundle); err != nil {
			return nil, err
		}
		return artifact.OpenBundle(c.options.Bundle)
	}
	if last := c.ledger.read().Bundle; last != "" {
		if bundle, err := artifact.OpenBundle(last); err == nil {
			c.options.Bundle = last
			return bundle, nil
		}
	}
	return nil, nil
}

func (r *record) genuine(ref artifact.Ref, digest string) bool {
	return slices.Contains(r.Digests[ref.String()], digest)
}

// fetch returns verified files, having recorded their digests.
func (c *Cluster) fetch(ctx context.Context, refs ...artifact.Ref) ([]artifact.File, error) {
	files := make([]artifact.File, len(refs))
	group, fetching := wait.WithContext(ctx)
	group.SetLimit(parallelFetching)
	for i, ref := range refs {
		group.Go(func() (err error) {
			files[i], err = c.source.Fetch(fetching, ref)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	known := true
	for i, ref := range refs {
		known = known && c.ledger.read().genuine(ref, files[i].SHA256)
	}
	if known {
		return files, nil
	}
	return files, c.ledger.write(ctx, func(r *record) {
		r.Bundle = c.options.Bundle
		for i, ref := range refs {
			if !r.genuine(ref, files[i].SHA256) {
				r.Digests[ref.String()] = append(slices.Clone(r.Digests[ref.String()]), files[i].SHA256)
			}
		}
	})
}

func (c *Cluster) fetchOne(ctx context.Context, ref artifact.Ref) (artifact.File, error) {
	files, err := c.fetch(ctx, ref)
	if err != nil {
		return artifact.File{}, err
	}
	return files[0], nil
}

// artifactSteps makes sure that all which must be sent can be had, before anything changes.
func (p *planner) artifactSteps(ctx context.Context) ([]plan.Step, error) {
	var refs, compressed []artifact.Ref
	for _, m := range p.members {
		if m.unseen() {
			continue
		}
		for _, d := range m.deltas {
			for _, program := range d.Programs {
				refs = append(refs, program.Ref)
				if m.status == infra.Absent && p.compresses(m) && program.Packs() {
					compressed = append(compressed, program.Ref)
				}
			}
			refs = append(refs, d.Images...)
		}
	}
	slices.SortFunc(refs, func(a, b artifact.Ref) int { return strings.Compare(a.String(), b.String()) })
	refs = slices.Compact(refs)
	if err := each(refs, func(ref artifact.Ref) error { return p.source.Check(ctx, ref) }); err != nil {
		return nil, fail.Refused.Errorf("%w", distinct(err))
	}
	step := plan.Step{
		ID: artifactsStep, Summary: "download and verify artifacts", After: []string{recordStep},
		Next: "check the network or the bundle, then apply again",
		Run: func(ctx context.Context) error {
			if _, err := p.fetch(ctx, refs...); err != nil {
				return err
			}
			// Machines are still booting, so compressing now costs no time.
			for _, ref := range compressed {
				file, err := p.fetchOne(ctx, ref)
				if err == nil {
					_, err = p.packer.Pack(ctx, file)
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
	if p.source.HoldsImages() {
		step.Summary = "verify artifacts in the bundle"
	}
	for _, ref := range refs {
		if len(p.before.Digests[ref.String()]) == 0 {
			step.Changes = append(step.Changes, plan.Change{Action: plan.Create, Subject: "digest of " + ref.String()})
		}
	}
	if len(step.Changes) == 0 {
		return nil, nil
	}
	return []plan.Step{step}, nil
}

// distinct drops repeats from joined errors: many programs come from one archive.
func distinct(joined error) error {
	var list interface{ Unwrap() []error }
	if !errors.As(joined, &list) {
		return joined
	}
	return errors.Join(slices.CompactFunc(list.Unwrap(), func(a, b error) bool { return a.Error() == b.Error() })...)
}
