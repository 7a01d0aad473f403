package addon

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"pgregory.net/rapid"

	"slipway/internal/kubeobj"
)

func namespace(name string) kubeobj.Object { return kubeobj.Build("v1", kubeobj.Namespace(name), nil) }

func settings(namespace, name string) kubeobj.Object {
	return kubeobj.Build("v1", kubeobj.Ref{Kind: "ConfigMap", Namespace: namespace, Name: name}, nil)
}

func definition(kind, scope string) kubeobj.Object {
	var body kubeobj.Definition
	body.Spec.Group, body.Spec.Names.Kind, body.Spec.Scope = "example.com", kind, scope
	return kubeobj.Build("v1", kubeobj.Ref{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: strings.ToLower(kind) + "s.example.com"}, &body)
}

func custom(kind string) kubeobj.Object {
	return kubeobj.Build("v1", kubeobj.Ref{Group: "example.com", Kind: kind, Name: "one"}, nil)
}

func holding(name string, objects ...kubeobj.Object) *item {
	return &item{Addon: Addon{Name: name}, objects: objects}
}

func TestOrder(t *testing.T) {
	but := func(it *item, change Addon) *item {
		change.Name = it.Name
		it.Addon = change
		return it
	}
	for name, c := range map[string]struct {
		items []*item
		want  string
	}{
		"the file's order":        {[]*item{holding("b"), holding("a")}, "b() a()"},
		"namespace":               {[]*item{holding("a", settings("n", "x")), holding("b", namespace("n"))}, "b() a(b)"},
		"a chart's namespace":     {[]*item{but(holding("a"), Addon{Chart: fakeChart{release: Release{"n", "a"}}}), holding("b", namespace("n"))}, "b() a(b)"},
		"a namespace in both":     {[]*item{holding("a", namespace("n"), settings("n", "x")), holding("b", namespace("n"))}, "a() b()"},
		"kind":                    {[]*item{holding("a", custom("W")), holding("b", definition("W", "Cluster")), holding("c", definition("X", "Cluster"))}, "b() c() a(b)"},
		"after beats a guess":     {[]*item{but(holding("a", namespace("n")), Addon{After: []string{"b"}}), holding("b", settings("n", "x"))}, "b() a(b)"},
		"what an essential needs": {[]*item{holding("a"), but(holding("b"), Addon{Essential: true, After: []string{"c"}}), holding("c")}, "c() b(c) a(b,c)"},
	} {
		order(c.items)
		var got []string
		for _, it := range c.items {
			got = append(got, it.Name+"("+strings.Join(it.needs, ",")+")")
		}
		assert.Check(t, cmp.Equal(strings.Join(got, " "), c.want), name)
	}
}

// randomItems have no circle in After, as in a checked file. Their objects may well make circles.
func randomItems(t *rapid.T) []*item {
	objects := rapid.SampledFrom([]kubeobj.Object{
		namespace("m"), namespace("n"), settings("m", "x"), settings("n", "x"), definition("V", "Cluster"), definition("W", "Cluster"), custom("V"), custom("W"),
	})
	items := make([]*item, rapid.IntRange(1, 7).Draw(t, "count"))
	for i := range items {
		items[i] = holding(strconv.Itoa(i), rapid.SliceOfN(objects, 0, 3).Draw(t, "objects")...)
		items[i].Essential = rapid.IntRange(0, 4).Draw(t, "essential") == 4
		for _, earlier := range items[:i] {
			if rapid.IntRange(0, 4).Draw(t, "after") == 4 {
				items[i].After = append(items[i].After, earlier.Name)
			}
		}
	}
	return rapid.Permutation(items).Draw(t, "file")
}

func TestAnyAddonsCanBeOrdered(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := randomItems(t)
		order(items)
		for i, later := range items {
			assert.Assert(t, cmp.Len(without(later.After, later.needs), 0))
			assert.Assert(t, !slices.Contains(later.needs, later.Name))
			for j, other := range items {
				follows := slices.Contains(later.needs, other.Name)
				if follows {
					assert.Assert(t, j < i && len(without(other.needs, later.needs)) == 0, "%s needs %s", later.Name, other.Name)
					assert.Assert(t, other.Essential || !later.Essential)
				}
				assert.Assert(t, follows || !other.Essential || later.Essential, "%s is ahead of an essential add-on", later.Name)
				for _, holder := range other.objects {
					if later.uses(holder) && !later.holds(kubeobj.RefOf(holder)) {
						assert.Assert(t, follows || slices.Contains(other.needs, later.Name), "%s may run beside %s", later.Name, other.Name)
					}
				}
			}
		}
	})
}
