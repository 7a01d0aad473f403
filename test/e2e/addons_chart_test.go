//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// releases is what stock helm lists in the namespace, as CHART STATUS.
func (c *stocked) releases(t *testing.T, namespace string) (found []string) {
	listed := c.Helm(t, "--kubeconfig", c.k.Config, "list", "-n", namespace, "--deployed", "--pending", "--failed", "--uninstalling", "--uninstalled", "-o", "json").OK(t)
	for _, release := range harness.Decode[[]struct{ Chart, Status string }](t, listed) {
		found = append(found, release.Chart+" "+release.Status)
	}
	return found
}

func (c *stocked) chart(t *testing.T) {
	for _, version := range []string{"1.0.0", "1.1.0"} {
		c.site.Publish(t, "charts", c.Path("shop"), version)
	}
	defer c.Write(t, harness.File, c.Read(t, harness.File))
	entry := fmt.Sprintf(`  - name: shop
    chart: {repo: '%s/charts', name: shop, version: 1.0.0, namespace: shop, values: {gate: one, password: {env: PASSWORD}}}
`, c.site.URL)
	without := c.Read(t, harness.File)
	c.add(t, entry)
	c.Env = append(c.Env, "PASSWORD=CANARY: '{{ first }}'")

	const moved = "  - {name: extra, manifests: [extra.yaml]}\n"
	step := inOrder(t)
	step("killed while installing", func(t *testing.T) {
		c.killAtGate(t, "one", "shop-1.0.0 pending-install")
		assert.DeepEqual(t, c.releases(t, "shop"), []string{"shop-1.0.0 deployed"})
		assert.Equal(t, c.k.Run(t, "-n", "shop", "exec", "deployment/shop", "--", "sh", "-c", `echo "$PASSWORD"`).OK(t), "CANARY: '{{ first }}'")
	})
	step("killed while upgrading", func(t *testing.T) {
		c.Edit(t, harness.File, "version: 1.0.0", "version: 1.1.0")
		c.Edit(t, harness.File, "gate: one", "gate: two, extra: false")
		c.Env = append(c.Env, "PASSWORD=CANARY-second")
		shown := c.run(t, "plan").OK(t)
		for _, line := range []string{`shop/shop 1.0.0 -> 1.1.0`, `\+\s+gate: two`, `ConfigMap shop/shop-extra`, `a post-upgrade hook`} {
			assert.Check(t, cmp.Regexp(line, shown))
		}
		c.killAtGate(t, "two", "shop-1.1.0 pending-upgrade")
		assert.DeepEqual(t, c.releases(t, "shop"), []string{"shop-1.1.0 deployed"})
		assert.Assert(t, !c.has(t, "shop", "configmap/shop-extra"))
	})
	step("drift", func(t *testing.T) {
		c.k.Run(t, "-n", "shop", "scale", "deployment/shop", "--replicas", "0").OK(t)
		assert.DeepEqual(t, summarise(c.Pending(t)), []string{"addon/shop: update Deployment shop/shop"})
		c.k.Run(t, "-n", "shop", "delete", "secret/shop").OK(t)
		c.expectPlanShows(t, "+ Secret shop/shop  missing from the cluster", "~ Deployment shop/shop", "-  replicas: 0")
		c.apply(t)
		assert.Equal(t, c.field(t, "shop", "deployment/shop", ".status.readyReplicas"), "1")
	})
	step("upgraded by stock helm", func(t *testing.T) {
		c.Helm(t, "--kubeconfig", c.k.Config, "upgrade", "-n", "shop", "shop", c.site.Path("charts/shop-1.0.0.tgz"), "--reuse-values", "--no-hooks", "--set", "theirs=CANARY-theirs,extra=true").OK(t)
		c.Write(t, "extra.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop-extra, namespace: shop}}")
		c.add(t, moved)
		// The chart draws a value at random, which must not outdate the plan.
		assert.Check(t, cmp.Contains(c.run(t, "plan", "--out", "saved.json").OK(t), "version 1.0.0 to 1.1.0"))
		c.run(t, "apply", "--plan", "saved.json").OK(t)
		c.ExpectSettled(t)
		assert.Check(t, c.has(t, "shop", "configmap/shop-extra"), "what has moved to a manifest is gone")
	})
	step("remove", func(t *testing.T) {
		c.Write(t, harness.File, without)
		c.apply(t)
		assert.Check(t, cmp.Len(c.releases(t, "shop"), 0))
		assert.Check(t, cmp.Equal(c.k.Run(t, "-n", "shop", "get", "deployments,secrets", "-o", "name").OK(t), ""))
	})
}

// killAtGate kills an apply whose pods wait for a label on the node. It then sets that, and applies again.
func (c *stocked) killAtGate(t *testing.T, gate, left string) {
	run := c.Begin(t, "apply", "--yes")
	run.AwaitStep(t, "start", "addon/shop")
	harness.Eventually(t, "the pending release", func() error {
		if found := c.releases(t, "shop"); !slices.Contains(found, left) || !c.has(t, "shop", "deployment/shop") {
			return fmt.Errorf("helm lists %q", found)
		}
		return nil
	})
	c.printed.WriteString(run.Kill(t).Output())
	assert.Check(t, cmp.Contains(c.run(t, "status").Expect(t, exitUnhealthy).Output(), "Helm release shop/shop is pending"))
	c.k.Run(t, "label", "node/node-1", "--overwrite", "gate="+gate).OK(t)
	assert.Check(t, cmp.Contains(c.apply(t).Output(), "was left pending"))
}
