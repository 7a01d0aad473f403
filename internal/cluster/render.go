package cluster

import (
	"context"
)

// RenderedFile is a file that a node would get, with any secret masked.
type RenderedFile struct {
	Node, Path string
	Content    []byte
}

// Render returns every node's files, and the add-ons'. It contacts nothing, so it takes each machine to be a typical one.
func (c *Cluster) Render(ctx context.Context) ([]RenderedFile, error) {
	files, err := c.renderAddons(ctx)
	if err != nil || c.Attached() {
		return files, err
	}
	layout := c.withAdopted(c.sketch())
	d := c.newDraft(layout, c.traits.Edition.Defaults(c.wantedVersions()))
	if err := refuseNoPodRange(c.config, d.withoutPodRange(), "apply"); err != nil {
		return nil, err
	}
	for _, n := range d.Nodes {
		services, err := c.distro.Services(&d.Cluster, n)
		if err != nil {
			return nil, err
		}
		if layout.UserData != nil && c.adopted[n.Name] == (adoptee{}) {
			userData, err := c.sampleUserData(layout, d, n)
			if err != nil {
				return nil, err
			}
			files = append(files, RenderedFile{n.Name, "user-data", userData})
		}
		done := map[string]bool{}
		for _, s := range services {
			for _, f := range s.Files {
				if f.Masked != "" {
					f.Content = []byte("(masked) " + f.Masked + "\n")
				}
				if !done[f.Path] {
					files, done[f.Path] = append(files, RenderedFile{n.Name, f.Path, f.Content}), true
				}
			}
		}
	}
	return files, nil
}
