package artifact

import "slices"

// Candidates lists the releases to which a component of v could move with that source. It uses no network.
// The edition is nil for upstream's Kubernetes.
func Candidates(source Source, edition *Edition, v Versions, component string) []string {
	switch s := source.(type) {
	case *Bundle:
		return s.candidates(v, component)
	case Fallback:
		return append(s.Bundle.candidates(v, component), Published(edition, v, component)...)
	}
	return Published(edition, v, component)
}

// Published lists the releases that slipway would download for a component of v: its default, and the newest of its series.
func Published(edition *Edition, v Versions, component string) []string {
	if edition != nil {
		return edition.Known
	}
	return []string{rowFor(v.Kubernetes).Of(component), seriesOf(component, v.Of(component)).newest}
}

// candidates leaves out a release for which the bundle lacks a program, an image or an architecture that it holds of v's.
func (b *Bundle) candidates(v Versions, name string) []string {
	c := componentNamed(name)
	if b.edition != nil {
		c.artifacts = []string{b.edition.Program}
	}
	return slices.DeleteFunc(b.index.versions(c), func(version string) bool {
		return slices.ContainsFunc(b.index.Artifacts, func(e entry) bool {
			if v.Ref(e.Name, e.Arch) != e.Ref {
				return false
			}
			_, held := b.index.find(v.With(name, version).Ref(e.Name, e.Arch))
			return !held
		})
	})
}
