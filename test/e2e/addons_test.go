//go:build e2e

package e2e

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/artifact"
	"slipway/test/harness"
)

//go:embed testdata/addons.txtar
var addonFiles string

// stocked is a cluster with add-ons. It keeps all that slipway prints, to be searched for secrets.
type stocked struct {
	*harness.Cluster
	site    *harness.Repository
	k       harness.Kubectl
	printed strings.Builder
}

func unpackInto(t *testing.T, user *harness.User, archive string) {
	busybox, _ := harness.Bundled(t, kubernetes, artifact.BusyboxImage)
	for _, file := range txtar.Parse([]byte(strings.ReplaceAll(archive, "BUSYBOX", busybox.Image()))).Files {
		user.Write(t, file.Name, string(file.Data))
	}
}

func TestAddons(t *testing.T) {
	runsIn(t, quick)
	const quota = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: limit, namespace: widgets}, spec: {hard: {pods: 9}}}\n"
	site := harness.NewRepository(t)
	site.Write(t, "quota.yaml", quota)
	c := &stocked{site: site, Cluster: harness.NewCluster(t, fmt.Sprintf(`provider: {local: {}}
kubernetes: {version: %s}
network: {cni: flannel, pods: 10.50.0.0/16}
artifacts: {mirror: '%s'}
addons:
  - {name: quota, manifests: ['%[2]s/quota.yaml#sha256=%x'], after: [widgets]}
  - {name: widgets, manifests: [widgets], namespace: widgets}
`, kubernetes, site.URL, sha256.Sum256([]byte(quota))))}
	unpackInto(t, c.User, addonFiles)
	site.Publish(t, "flannel-io.github.io/flannel", c.Path("flannel"), "v0.28.9")

	step := inOrder(t)
	step("create", c.create)
	t.Run("edit", c.edit)
	t.Run("drift", c.drift)
	t.Run("mistakes", c.mistakes)
	t.Run("advice", c.advice)
	t.Run("prune", c.prune)
	t.Run("chart", c.chart)
	t.Run("attach by kubeconfig", c.attach)
	t.Run("attach to GKE", c.gke)
	t.Run("remove", c.remove)
	c.expectUnsaid(t, "CANARY")
}

func (c *stocked) run(t *testing.T, args ...string) harness.Result {
	t.Helper()
	result := c.Slipway(t, append(args, "-v")...)
	c.printed.WriteString(result.Output())
	return result
}

// apply must succeed and leave nothing to do.
func (c *stocked) apply(t *testing.T, flags ...string) harness.Result {
	t.Helper()
	c.run(t, "plan", "-o", "json").OK(t)
	result := c.run(t, append([]string{"apply", "--yes"}, flags...)...).Expect(t, 0)
	c.ExpectSettled(t)
	return result
}

func (c *stocked) add(t *testing.T, text string) {
	c.Write(t, harness.File, c.Read(t, harness.File)+text)
}

func (c *stocked) field(t *testing.T, namespace, object, path string) string {
	t.Helper()
	return c.k.Run(t, "-n", namespace, "get", object, "-o", "jsonpath={"+path+"}").OK(t)
}

func (c *stocked) has(t *testing.T, namespace, object string) bool {
	t.Helper()
	return c.k.Run(t, "-n", namespace, "get", object, "--ignore-not-found", "-o", "name").OK(t) != ""
}

func (c *stocked) expectUnsaid(t *testing.T, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		for _, form := range []string{secret, base64.StdEncoding.EncodeToString([]byte(secret[:len(secret)/3*3]))} {
			before, _, said := strings.Cut(c.printed.String(), form)
			assert.Check(t, !said, "slipway printed %q after: %s", form, before[max(0, len(before)-300):])
		}
	}
}

func (c *stocked) create(t *testing.T) {
	c.run(t, "validate").OK(t)
	c.apply(t)
	c.k = c.Kubectl(t)
	assert.Check(t, cmp.Equal(c.field(t, "widgets", "widget/first", ".spec.size"), "3"))
	assert.Check(t, cmp.Equal(c.field(t, "widgets", "deployment/web", ".status.readyReplicas"), "1"))
	assert.Check(t, cmp.Equal(c.field(t, "widgets", "resourcequota/limit", ".spec.hard.pods"), "9"))
	c.k.Run(t, "-n", "widgets", "wait", "--for", "delete", "--timeout", "3m", "job/once").OK(t)
	c.ExpectSettled(t)
	assert.Check(t, cmp.Regexp(`^10\.50\.`, c.field(t, "widgets", "pods", ".items[0].status.podIP")))
	assert.Check(t, cmp.Equal(c.k.Run(t, "-n", "kube-flannel", "exec", "daemonset/network", "--", "sh", "-c", "echo $FLANNELD_IFACE").OK(t), c.Outputs(t).Nodes[0].PrivateAddress))
	assert.Check(t, cmp.Regexp(`(?s)flannel.*quota.*widgets|quota.*widgets.*flannel`, c.run(t, "status").OK(t)))

	c.run(t, "render", "--out", "rendered").OK(t)
	rendered := c.Read(t, "rendered/addons/widgets/objects.yaml")
	assert.Check(t, cmp.Contains(rendered, "password: (masked)"))
	c.printed.WriteString(rendered)
}

func (c *stocked) edit(t *testing.T) {
	c.Edit(t, "widgets/1-widget.yaml", "size: 3", "size: 4")
	c.Edit(t, "widgets/secret.yaml", "CANARY-one", "CANARY-two")
	shown := c.run(t, "plan", "--out", "saved.json").OK(t)
	for _, line := range []string{`-\s+size: 3`, `\+\s+size: 4`, `-\s+password: \(masked, old\)`, `\+\s+password: \(masked, new\)`, ` \s+user: \(masked\)`} {
		assert.Check(t, cmp.Regexp(line, shown))
	}
	assert.DeepEqual(t, summarise(c.Pending(t)), []string{"addon/widgets: update Secret widgets/login", "addon/widgets: update Widget widgets/first"})
	c.printed.WriteString(c.Read(t, "saved.json"))

	// The plan would read the same, and is not.
	c.Edit(t, "widgets/secret.yaml", "CANARY-two", "CANARY-three")
	c.run(t, "apply", "--plan", "saved.json").Expect(t, exitRefused)
	c.Edit(t, "widgets/secret.yaml", "CANARY-three", "CANARY-two")
	c.run(t, "apply", "--plan", "saved.json").OK(t)
	c.ExpectSettled(t)
	assert.Equal(t, c.field(t, "widgets", "widget/first", ".spec.size"), "4")
	assert.Equal(t, c.field(t, "widgets", "secret/login", ".data.password"), base64.StdEncoding.EncodeToString([]byte("CANARY-two")))
}

// expectPlanShows looks at the plan as it is printed without -v.
func (c *stocked) expectPlanShows(t *testing.T, texts ...string) {
	t.Helper()
	shown := c.Slipway(t, "plan").OK(t)
	c.printed.WriteString(shown)
	for _, text := range texts {
		assert.Check(t, cmp.Contains(shown, text))
	}
}

func (c *stocked) drift(t *testing.T) {
	c.k.Run(t, "-n", "widgets", "delete", "widget/first").OK(t)
	c.expectPlanShows(t, "Updates add-on widgets", "+ Widget widgets/first  missing from the cluster")
	c.k.Run(t, "-n", "widgets", "patch", "configmap/settings", "-p", `{"data": {"colour": "blue", "theirs": "kept"}}`).OK(t)
	c.expectPlanShows(t, "~ ConfigMap widgets/settings", "-  colour: blue", "+  colour: red")
	c.run(t, "status").Expect(t, exitUnhealthy)
	assert.DeepEqual(t, summarise(c.Pending(t)), []string{"addon/widgets: create Widget widgets/first", "addon/widgets: update ConfigMap widgets/settings"})
	c.apply(t)
	assert.Equal(t, c.field(t, "widgets", "configmap/settings", ".data"), `{"colour":"red","theirs":"kept"}`)
	assert.Assert(t, c.has(t, "widgets", "widget/first"))
}

func (c *stocked) mistakes(t *testing.T) {
	defer func() { assert.NilError(t, os.Remove(c.Path("widgets/wrong.yaml"))) }()
	for manifest, cause := range map[string]string{
		"{apiVersion: example.com/v1, kind: Gadget, metadata: {name: a}}":                      "the cluster has no kind Gadget",
		"{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {sise: 1}}":     ".spec.sise",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: nowhere}}":           "the cluster has no namespace nowhere",
		"{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {'a b': CANARY-key}}": "a valid config key",
	} {
		c.Write(t, "widgets/wrong.yaml", manifest)
		c.run(t, "apply", "--yes").Expect(t, exitRefused, "add-on widgets", cause, "next: ")
	}
}

func (c *stocked) prune(t *testing.T) {
	c.k.Run(t, "-n", "widgets", "create", "configmap", "stranger").OK(t)
	c.k.Run(t, "-n", "widgets", "create", "configmap", "borrowed").OK(t)
	c.Write(t, "widgets/borrowed.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: borrowed}, data: {a: b}}")
	assert.Check(t, cmp.Contains(c.apply(t).Output(), "never delete, what is there already: ConfigMap widgets/borrowed"))

	for _, name := range []string{"borrowed", "settings", "claim"} {
		assert.NilError(t, os.Remove(c.Path("widgets/"+name+".yaml")))
	}
	const claim = "persistentvolumeclaim/widgets/data"
	c.run(t, "apply", "--yes").Expect(t, exitRefused, "--allow-remove "+claim)
	assert.Assert(t, c.has(t, "widgets", "configmap/settings"))
	c.apply(t, "--allow-remove", claim)
	for object, stays := range map[string]bool{"configmap/stranger": true, "configmap/borrowed": true, "configmap/settings": false, "pvc/data": false} {
		assert.Check(t, cmp.Equal(c.has(t, "widgets", object), stays), object)
	}
}

func (c *stocked) remove(t *testing.T) {
	file, _, _ := strings.Cut(c.Read(t, harness.File), "addons:")
	c.Write(t, harness.File, file)
	c.run(t, "apply", "--yes").Expect(t, exitRefused, "customresourcedefinition/widgets.example.com", "namespace/widgets")
	expectInOrder(t, c.apply(t, "--allow-remove", "addon/widgets").Stderr, `done +addon/quota/remove`, `start +addon/widgets/remove`)
	assert.Check(t, !c.has(t, "", "namespace/widgets"))
	assert.Check(t, !c.has(t, "", "crd/widgets.example.com"))
	assert.DeepEqual(t, c.Check(t), oneNodeChecks)
}

func expectInOrder(t *testing.T, text string, patterns ...string) {
	t.Helper()
	assert.Check(t, cmp.Regexp("(?s)"+strings.Join(patterns, ".*"), text))
}
