package model

import (
	"slices"

	"slipway/internal/distro"
	"slipway/internal/kubeobj"
	"slipway/internal/plan"
)

// Manifest is one of the distribution's manifests, with its objects decoded.
type Manifest struct {
	distro.Manifest
	Objects []kubeobj.Object
	// Nodes are those on which its pods must run well.
	Nodes []string
}

// Manifests renders and decodes the distribution's manifests. cluster is the draft's own, or the result of Final.
func (d *Draft) Manifests(cluster *distro.Cluster) ([]Manifest, error) {
	rendered, err := d.distribution.Manifests(cluster)
	if err != nil {
		return nil, err
	}
	var staying []string
	for _, n := range cluster.Nodes {
		if !d.stage.IsLeaving(n.Name) {
			staying = append(staying, n.Name)
		}
	}
	var manifests []Manifest
	for _, m := range rendered {
		objects, err := kubeobj.Decode(m.YAML)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, Manifest{Manifest: m, Objects: objects, Nodes: staying})
	}
	return manifests, nil
}

// FindManifest returns the manifest of that name, or nil.
func FindManifest(manifests []Manifest, name string) *Manifest {
	i := slices.IndexFunc(manifests, func(m Manifest) bool { return m.Name == name })
	if i < 0 {
		return nil
	}
	return &manifests[i]
}

// ChangesSince compares the manifest with what the earlier ones have applied.
func (m Manifest) ChangesSince(earlier []Manifest) []plan.Change {
	var applied []kubeobj.Object
	for _, other := range earlier {
		applied = append(applied, other.Objects...)
	}
	var changes []plan.Change
	for _, object := range m.Objects {
		changes = append(changes, kubeobj.Revision(applied, object)...)
	}
	return changes
}
