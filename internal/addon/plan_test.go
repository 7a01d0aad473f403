package addon

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/fail"
	"slipway/internal/kubeobj"
	"slipway/internal/plan"
)

// fakeChart is a release that is still to be installed.
type fakeChart struct {
	Chart
	release Release
	holds   []kubeobj.Object
	// seen, if set, gets the view that it is compared in.
	seen *View
}

func (c fakeChart) Release() Release      { return c.release }
func (fakeChart) Values() (string, error) { return "replicas: 1\n", nil }

func (c fakeChart) Compare(_ context.Context, view View) (Comparison, error) {
	if c.seen != nil {
		*c.seen = view
	}
	return Comparison{Changes: []plan.Change{{Action: plan.Create, Subject: c.release.Title()}}, Holds: kubeobj.Refs(c.holds)}, nil
}

func manifests(name string, objects ...kubeobj.Object) Addon {
	return Addon{Name: name, Title: name, Namespace: "default", Objects: func(context.Context) ([]kubeobj.Object, error) { return objects, nil }}
}

func chart(name, release string, holds ...kubeobj.Object) Addon {
	return Addon{Name: name, Title: name, Chart: fakeChart{release: Release{"default", release}, holds: holds}}
}

func secret(value string) kubeobj.Object {
	object := kubeobj.Build("v1", kubeobj.Ref{Kind: "Secret", Name: "login"}, nil)
	object.Object["data"] = map[string]any{"password": value}
	return object
}

func outline(steps []plan.Step) (lines []string) {
	for _, step := range steps {
		lines = append(lines, fmt.Sprintf("%s %v: %s", step.ID, step.After, step.Summary))
		for _, change := range step.Changes {
			lines = append(lines, fmt.Sprintf("  %s %s", change.Action, change.Subject))
		}
	}
	return lines
}

func checkComplete(t *testing.T, work *Work) {
	t.Helper()
	assert.Check(t, plan.CheckComplete(work.Essential))
	assert.Check(t, plan.CheckComplete(work.Steps, plan.IDs(work.Essential)...))
}

func sample(password string) []Addon {
	network := chart("net", "net")
	network.Essential = true
	return []Addon{manifests("app", custom("Widget"), secret(password), settings("team", "x")), manifests("base", definition("Widget", "Namespaced"), namespace("team")), network}
}

func TestPlanForAClusterThatIsStillToBeMade(t *testing.T) {
	work, err := Plan(t.Context(), Target{Name: "demo", Empty: true}, sample("aHVudGVyMg=="))
	assert.NilError(t, err)
	checkComplete(t, work)
	assert.DeepEqual(t, outline(work.Essential), []string{"addon/net []: install net", "  create Helm release default/net"})
	assert.DeepEqual(t, outline(work.Steps), []string{
		"addon/base [addon/net]: install base", "  create Namespace team", "  create CustomResourceDefinition widgets.example.com",
		"addon/app [addon/base addon/net]: install app", "  create Secret default/login", "  create ConfigMap team/x", "  create Widget default/one",
	})
	assert.Check(t, cmp.Contains(work.Steps[1].Changes[0].Diff, "+  password: (masked)"))
	assert.Check(t, !strings.Contains(fmt.Sprint(work.Steps[1].Changes), "aHVudGVyMg"))
	assert.Check(t, cmp.Len(work.Removes, 0))
}

func TestPlanForAClusterThatDoesNotAnswer(t *testing.T) {
	work, err := Plan(t.Context(), Target{Name: "demo"}, sample("YQ=="))
	assert.NilError(t, err)
	checkComplete(t, work)
	assert.DeepEqual(t, outline(append(work.Essential, work.Steps...)), []string{
		"addon/net []: check net, and repair it if it differs", "  verify net",
		"addon/base [addon/net]: check base, and repair it if it differs", "  verify base",
		"addon/app [addon/base addon/net]: check app, and repair it if it differs", "  verify app",
	})
	assert.Check(t, cmp.Contains(work.Essential[0].Changes[0].Basis, "replicas: 1"))
}

func TestStepsWaitOnlyForAddonsThatHaveSteps(t *testing.T) {
	// Each follows the one before it. The network is essential, and so is what that follows.
	names := []string{"keys", "net", "base", "app"}
	for changed := range 1 << len(names) {
		p := &planner{inventoryWriter: inventoryWriter{Target: Target{Empty: true}}, Work: &Work{}, recorded: inventory{"gone": {After: names}}}
		var want []string
		for i, name := range names {
			it := &item{Addon: Addon{Name: name, After: names[max(0, i-1):i], Essential: name == "net"}}
			if changed&(1<<i) != 0 {
				it.Changes = []plan.Change{{Action: plan.Update, Subject: name}}
				want = append(want, Step(name))
			}
			p.items = append(p.items, it)
		}
		order(p.items)
		for _, it := range p.items {
			p.recorded[it.Name] = entry{After: it.needs, Settled: true}
		}
		p.planInstalls(t.Context())
		assert.NilError(t, p.planRemovals(t.Context(), false))

		checkComplete(t, p.Work)
		steps := slices.Concat(p.Essential, p.Steps)
		assert.DeepEqual(t, plan.IDs(steps), append(want, "addon/gone/remove"))
		for i, step := range steps {
			earlier := plan.IDs(steps[:i])
			assert.DeepEqual(t, slices.Sorted(slices.Values(step.After)), slices.Sorted(slices.Values(earlier)))
		}
	}
}

func TestASavedPlanNoticesAnEditThatItDoesNotShow(t *testing.T) {
	for _, target := range []Target{{Empty: true}, {}} {
		change := func(password string) plan.Change {
			work, err := Plan(t.Context(), target, []Addon{manifests("a", secret(password))})
			assert.NilError(t, err)
			return work.Steps[0].Changes[0]
		}
		first, again, edited := change("YQ=="), change("YQ=="), change("Yg==")
		assert.Equal(t, first, again)
		assert.Check(t, first.Diff == edited.Diff && first.Basis != edited.Basis)
	}
}

func TestAChartIsToldWhatComesBeforeIt(t *testing.T) {
	for name, c := range map[string]struct {
		after   []string
		objects []kubeobj.Object
		want    View
	}{
		"only the network":   {nil, nil, View{}},
		"the network, named": {[]string{"net"}, nil, View{EarlierAddonChanges: true}},
		"another add-on":     {[]string{"base"}, nil, View{EarlierAddonChanges: true}},
		"its own namespace":  {nil, []kubeobj.Object{namespace("own")}, View{Namespaces: []string{"own"}}},
		"its own kinds":      {nil, []kubeobj.Object{definition("Own", "Cluster")}, View{EarlierAddonChanges: true}},
	} {
		var seen View
		a := manifests("a", c.objects...)
		a.After, a.Chart = c.after, fakeChart{release: Release{"own", "a"}, seen: &seen}
		_, err := Plan(t.Context(), Target{Empty: true}, append(sample("YQ=="), a))
		assert.NilError(t, err)
		seen.Stays = nil
		assert.Check(t, cmp.DeepEqual(seen, c.want), name)
	}
}

func TestOverlapsAreRefused(t *testing.T) {
	x, dns := settings("default", "x"), settings("kube-system", "coredns")
	target := Target{Name: "demo", Empty: true, Reserved: []kubeobj.Ref{kubeobj.RefOf(dns)}}
	for want, addons := range map[string][]Addon{
		"Secret default/login is in add-on b, and differently in add-on a":         {manifests("a", secret("YQ==")), manifests("b", secret("Yg=="))},
		"Secret default/login is in add-on a, and differently in add-on a":         {manifests("a", secret("YQ=="), secret("Yg=="))},
		"ConfigMap default/x is in add-on b, and differently in add-on a":          {manifests("a", x), chart("b", "b", x)},
		"ConfigMap default/x is in add-on d, and differently in add-on c":          {chart("c", "c", x), chart("d", "d", x)},
		"Helm release default/r is in add-on b, and in add-on a":                   {chart("a", "r"), chart("b", "r")},
		"kube-system/coredns is in add-on a, and differently in slipway itself":    {manifests("a", dns)},
		"ConfigMap slipway/demo is in add-on a, and differently in slipway itself": {manifests("a", settings("slipway", "demo"))},
	} {
		_, err := Plan(t.Context(), target, addons)
		assert.Check(t, cmp.ErrorContains(err, want))
		assert.Check(t, cmp.Equal(fail.KindOf(err), fail.Invalid))
	}
	_, err := Plan(t.Context(), target, []Addon{manifests("a", x), manifests("b", settings("", "x"))})
	assert.NilError(t, err, "the same object twice")
}

func TestEveryUnreadableAddonIsNamed(t *testing.T) {
	broken := func(context.Context) ([]kubeobj.Object, error) { return nil, io.EOF }
	_, err := Plan(t.Context(), Target{Empty: true}, []Addon{{Name: "a", Objects: broken}, manifests("b"), {Name: "c", Objects: broken}})
	assert.Error(t, err, "add-on a: EOF\nadd-on c: EOF")
}

func TestPlaceGivesANamespaceOnlyToKindsThatHaveThem(t *testing.T) {
	role := kubeobj.Build("v1", kubeobj.Ref{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole", Namespace: "stray", Name: "r"}, nil)
	var got []string
	for _, ref := range kubeobj.Refs(Place(nil, []kubeobj.Object{custom("Global"), custom("Local"), role, settings("", "x"), settings("own", "x"), definition("Global", "Cluster"), namespace("n")}, "team")) {
		got = append(got, ref.String())
	}
	assert.DeepEqual(t, got, []string{"namespace/n", "customresourcedefinition/globals.example.com", "clusterrole/r", "configmap/team/x", "configmap/own/x", "global/one", "local/team/one"})
	assert.Equal(t, role.GetNamespace(), "stray")
}

func TestOnlyWhatSlipwayCreatesIsMarkedAsItsOwn(t *testing.T) {
	owned := func(uid string) kubeobj.Object {
		object := namespace("n")
		kubeobj.Annotate(object, kubeobj.Owner, uid)
		return object
	}
	claim := Target{UID: "ours"}.applier().Claim
	for live, want := range map[kubeobj.Object]string{nil: "ours", owned("ours"): "ours", namespace("n"): ""} {
		object := namespace("n")
		assert.NilError(t, claim(object, live))
		assert.Equal(t, object.GetAnnotations()[kubeobj.Owner], want)
	}
	assert.ErrorContains(t, claim(namespace("n"), owned("theirs")), "installed from another slipway file")
}

func TestImagesAreFoundAtAnyDepth(t *testing.T) {
	objects, err := kubeobj.Decode([]byte(`
{apiVersion: batch/v1, kind: CronJob, spec: {jobTemplate: {spec: {template: {spec: {initContainers: [{image: init}], containers: [{image: app}, {name: none}]}}}}}}
---
{apiVersion: example.com/v1, kind: Widget, spec: {image: not-a-container, pods: [{containers: [{image: app}, {image: custom}]}]}}
---
{apiVersion: v1, kind: ConfigMap, data: {pod.yaml: "spec: {containers: [{image: inner}]}", broken.yaml: "{", notes.txt: "containers: [{image: text}]"}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {default: {containers: [{image: example}]}}}
`))
	assert.NilError(t, err)
	assert.DeepEqual(t, Addon{Images: []string{"operand"}}.ImagesIn(objects), []string{"app", "custom", "init", "inner", "operand"})
}
