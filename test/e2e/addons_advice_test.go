//go:build e2e

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/test/harness"
)

var advisedCommand = regexp.MustCompile("(?m)^next: [^`\n]*`([^`]+)`")

// follow gives a shell the first command in the advice of a failure, with stock kubectl.
func (c *stocked) follow(t *testing.T, failed harness.Result) harness.Result {
	t.Helper()
	match := advisedCommand.FindStringSubmatch(failed.Stderr)
	assert.Assert(t, match != nil, "the advice has no command:\n%s", failed.Stderr)
	if args, isHelm := strings.CutPrefix(match[1], "helm "); isHelm {
		return c.Helm(t, strings.Fields(args)...)
	}
	return c.Run(t, "sh", "-c", `kubectl() { "$0" --kubeconfig "$config" "$@"; }; config=$1; `+match[1], c.k.Program, c.k.Config)
}

// advice follows to the letter the advice that gives a command of another program.
func (c *stocked) advice(t *testing.T) {
	refused := func(t *testing.T, cause string) harness.Result {
		return c.run(t, "plan").Expect(t, exitRefused, cause)
	}
	t.Run("a missing namespace", func(t *testing.T) {
		c.Write(t, "widgets/advised.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: advised}}")
		c.follow(t, refused(t, "no namespace advised")).OK(t)
		c.run(t, "plan").OK(t)
	})
	t.Run("an object of another state", func(t *testing.T) {
		c.Write(t, "widgets/advised.yaml", "{apiVersion: example.com/v1, kind: Widget, metadata: {name: advised}, spec: {size: 1}}")
		c.k.Run(t, "-n", "widgets", "create", "-f", "widgets/advised.yaml").OK(t)
		c.k.Run(t, "-n", "widgets", "annotate", "widget/advised", "slipway/owner=another").OK(t)
		c.follow(t, refused(t, "from another slipway file")).OK(t)
		c.run(t, "plan").OK(t)
		c.k.Run(t, "-n", "widgets", "delete", "widget/advised").OK(t)
	})
	assert.NilError(t, os.Remove(c.Path("widgets/advised.yaml")))
	t.Run("a damaged list of add-ons", func(t *testing.T) {
		c.k.Run(t, "-n", "slipway", "patch", "configmap", c.Name, "-p", `{"data": {"quota": "{"}}`).OK(t)
		c.follow(t, refused(t, "the key quota")).OK(t)
		c.apply(t)
	})
	t.Run("a chart without its dependency", func(t *testing.T) {
		c.Write(t, "inner/Chart.yaml", "{apiVersion: v2, name: inner, version: 1.0.0}")
		c.Write(t, "outer/Chart.yaml", "{apiVersion: v2, name: outer, version: 1.0.0, dependencies: [{name: inner, version: 1.0.0, repository: 'file://../inner'}]}")
		c.Write(t, "outer.yaml", "{apiVersion: slipway/v1, name: outer, provider: {local: {}}, addons: [{name: outer, chart: {path: outer}}]}")
		c.follow(t, c.run(t, "validate", "-f", "outer.yaml").Expect(t, exitInvalid)).OK(t)
		c.run(t, "validate", "-f", "outer.yaml").OK(t)
	})
	t.Run("kubeconfigs", func(t *testing.T) {
		c.Write(t, ".kube/config", "clusters: [")
		shown := c.follow(t, c.run(t, "kubeconfig", "--merge").Expect(t, exitRefused, "not a valid kubeconfig"))
		shown.Expect(t, 1, "line 1")
		c.Write(t, ".kube/config", "{apiVersion: v1, kind: Config, clusters: [{name: "+c.Name+", cluster: {server: 'https://127.0.0.1:1'}}]}")
		c.follow(t, c.run(t, "kubeconfig", "--merge").Expect(t, exitRefused, "that slipway did not write")).OK(t)
		c.run(t, "kubeconfig", "--merge").OK(t)
		assert.NilError(t, os.Remove(c.Path(".kube/config")))
	})
}
