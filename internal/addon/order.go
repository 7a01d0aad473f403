package addon

import (
	"cmp"
	"slices"

	"slipway/internal/kubeobj"
)

// item is an add-on, as one plan sees it.
type item struct {
	Addon
	objects []kubeobj.Object
	// needs names all that must come first, however indirectly.
	needs []string
	Comparison
}

// order sorts the items so that each follows what it needs: what After names, whatever defines the namespaces
// and kinds that it uses, and the essential ones.
func order(items []*item) {
	// A link that would close a circle is left out.
	link := func(later, earlier *item) {
		if later == earlier || slices.Contains(earlier.needs, later.Name) || slices.Contains(later.needs, earlier.Name) {
			return
		}
		for _, it := range items {
			if it == later || slices.Contains(it.needs, later.Name) {
				it.needs = with(with(it.needs, earlier.Name), earlier.needs...)
			}
		}
	}
	pairs := func(visit func(later, earlier *item)) {
		for _, later := range items {
			for _, earlier := range items {
				visit(later, earlier)
			}
		}
	}
	pairs(func(later, earlier *item) {
		if slices.Contains(later.After, earlier.Name) {
			link(later, earlier)
		}
	})
	pairs(func(later, earlier *item) {
		earlier.Essential = earlier.Essential || later.Essential && slices.Contains(later.needs, earlier.Name)
	})
	pairs(func(later, earlier *item) {
		if earlier.Essential && !later.Essential {
			link(later, earlier)
		}
	})
	pairs(func(later, earlier *item) {
		needed := func(holder kubeobj.Object) bool { return later.uses(holder) && !later.holds(kubeobj.RefOf(holder)) }
		if slices.ContainsFunc(earlier.objects, needed) &&
			(earlier.Essential || !later.Essential) {
			link(later, earlier)
		}
	})
	for _, it := range items {
		slices.Sort(it.needs)
	}
	slices.SortStableFunc(items, func(a, b *item) int { return cmp.Compare(len(a.needs), len(b.needs)) })
}

// uses reports whether deleting the namespace or definition would take a part of the item along.
func (it *item) uses(holder kubeobj.Object) bool {
	switch ref := kubeobj.RefOf(holder); {
	case ref.Rank() == kubeobj.Namespaces:
		return it.Chart != nil && it.Chart.Release().Namespace == holder.GetName() ||
			slices.ContainsFunc(it.refs(), func(ref kubeobj.Ref) bool { return ref.Namespace == holder.GetName() })
	case ref.HoldsObjects():
		return slices.ContainsFunc(it.refs(), kubeobj.DefinitionOf(holder).Defines)
	}
	return false
}

// refs includes the chart's objects once that has been compared.
func (it *item) refs() []kubeobj.Ref { return append(kubeobj.Refs(it.objects), it.Holds...) }

func (it *item) holds(ref kubeobj.Ref) bool { return slices.Contains(it.refs(), ref) }

func (it *item) releases() []Release {
	if it.Chart == nil {
		return nil
	}
	return []Release{it.Chart.Release()}
}
