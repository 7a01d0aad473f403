//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
	"slipway/test/leak"
)

const (
	fileWithSecrets = `registries: [{host: registry.test, username: me, password: {env: REGISTRY}}]
proxy: {url: 'http://127.0.0.1:3128', username: me, password: {env: PROXY}}
pools:
  - name: node
    roles: [control-plane, etcd, worker]
    files:
      - {path: /etc/app/replaced, from: {env: REPLACED}}
      - {path: /etc/app/readable, from: {env: READABLE}}
      - {path: /etc/app/removed, from: {env: REMOVED}}
      - {path: /etc/app/public, content: "old public text\n"}
addons:
  - {name: app, manifests: [app.yaml]}
  - {name: shop, chart: {path: chart, namespace: default, values: {password: {env: VALUE}}}}
  - {name: old, chart: {path: chart, namespace: default, values: {password: {env: INHERITED}}}}
`
	fileWithoutSecrets = `registries: [{host: registry.test}]
proxy: {url: 'http://127.0.0.1:3128'}
pools:
  - name: node
    roles: [control-plane, etcd, worker]
    files:
      - {path: /etc/app/replaced, content: "no secret\n"}
      - {path: /etc/app/readable, content: "no secret\n"}
      - {path: /etc/app/public, content: "new public text\n"}
addons:
  - {name: app, manifests: [app.yaml]}
  - {name: shop, chart: {path: chart, namespace: default, values: {password: none}}}
  - {name: heir, manifests: [heir.yaml]}
`
	loginTemplate = `{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}}, data: {login: {{ print "u:" .Values.password | b64enc }}}}`
)

// watchedOutput is a cluster with a canary in each kind of secret.
type watchedOutput struct {
	*harness.Cluster
	canaries []leak.Canary
}

// TestOutputs checks on one node that no output shows a secret, and that none is lost without a failure.
func TestOutputs(t *testing.T) {
	runsIn(t, quick)
	head := "provider: {local: {}}\nkubernetes: {version: " + kubernetes + "}\n"
	c := &watchedOutput{Cluster: harness.NewCluster(t, head+fileWithSecrets), canaries: []leak.Canary{leak.NewCanary("MANIFEST")}}
	withoutSecrets := c.Env
	for _, variable := range []string{"REGISTRY", "PROXY", "REPLACED", "READABLE", "REMOVED", "VALUE", "INHERITED"} {
		canary := leak.NewCanary(variable)
		c.canaries, c.Env = append(c.canaries, canary), append(c.Env, variable+"="+canary.Value())
	}
	const object = "{apiVersion: v1, kind: %s, metadata: {name: login}, %s: {password: %q}}"
	c.Write(t, "app.yaml", fmt.Sprintf(object, "Secret", "stringData", c.canaries[0].Value()))
	c.Write(t, "chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
	c.Write(t, "chart/templates/login.yaml", loginTemplate)
	c.Write(t, "heir.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: old}, data: {added: text}}")
	c.watch(t, "apply", "--yes")

	t.Run("a service logs a secret", c.loggedSecret)
	t.Run("standard output is full", c.fullOutput)
	t.Run("every secret leaves the file", func(t *testing.T) {
		c.SSH(t, "node-1", "chmod 644 /etc/app/readable").OK(t)
		c.Edit(t, harness.File, fileWithSecrets, fileWithoutSecrets)
		c.Write(t, "app.yaml", fmt.Sprintf(object, "ConfigMap", "data", c.canaries[0].Value()))
		c.Env = withoutSecrets
		for _, format := range []string{"text", "json", "markdown"} {
			shown := c.watch(t, "plan", "-o", format, "--out", "saved.json")
			c.expectClean(t, "the saved plan", c.Read(t, "saved.json"))
			for _, text := range []string{"/etc/containerd/config.toml", "old public text", "new public text", "ConfigMap default/login"} {
				assert.Check(t, cmp.Contains(shown, text))
			}
		}
		c.watch(t, "apply", "--plan", "saved.json")
		c.ExpectSettled(t)
	})
	t.Run("nobody reads an apply", func(t *testing.T) {
		c.Edit(t, harness.File, "new public text", "newest public text")
		c.shell(t, `"$0" apply --yes 2>&1 | true`).Expect(t, exitFailed)
		c.ExpectSettled(t)
	})
}

// watch runs a command that must succeed and show no canary.
func (c *watchedOutput) watch(t *testing.T, args ...string) string {
	t.Helper()
	output := c.Slipway(t, append(args, "-v")...).Expect(t, 0).Output()
	c.expectClean(t, strings.Join(args, " "), output)
	return output
}

func (c *watchedOutput) expectClean(t *testing.T, name, text string) {
	t.Helper()
	assert.Check(t, cmp.Len(leak.Find(text, c.canaries), 0), "in %s", name)
}

// shell runs a line in which $0 is slipway.
func (c *watchedOutput) shell(t *testing.T, line string) harness.Result {
	t.Helper()
	return c.Run(t, "timeout", "60", "bash", "-o", "pipefail", "-c", line, os.Getenv("SLIPWAY_BINARY"))
}

func (c *watchedOutput) loggedSecret(t *testing.T) {
	const folder = "/etc/systemd/system/kube-proxy.service.d"
	const restart = " && systemctl daemon-reload && systemctl restart kube-proxy"
	const talkative = `[Service]\nExecStartPre=/bin/grep -H . /etc/app/removed /etc/containerd/config.toml\n`
	c.SSH(t, "node-1", "mkdir "+folder+" && printf '"+talkative+"' >"+folder+"/talk.conf"+restart).OK(t)
	c.SSH(t, "node-1", "rm -r "+folder+restart).OK(t)
	assert.Assert(t, cmp.Len(leak.Find(c.SSH(t, "node-1", "journalctl -u kube-proxy").OK(t), c.canaries), 2))

	c.watch(t, "logs", "--out", "logs.tar.gz")
	archive := c.Run(t, "tar", "-xzOf", "logs.tar.gz").OK(t)
	assert.Check(t, strings.Contains(archive, "/etc/app/removed:"), "the archive lacks the service's log")
	c.expectClean(t, "the support archive", archive)
}

func (c *watchedOutput) fullOutput(t *testing.T) {
	for _, command := range []string{"status", "output", "output uid", "certs list", "kubeconfig", "tunnel", "ssh node-1 -- yes"} {
		result := c.shell(t, `exec "$0" `+command+" >/dev/full")
		assert.Check(t, result.Code == exitFailed && strings.Contains(result.Stderr, "no space left"), "%s: %+v", command, result)
		if t.Failed() {
			return
		}
	}
	assert.Check(t, cmp.Contains(c.Slipway(t, "tunnel", "--", "sh", "-c", `cat "$KUBECONFIG"`).OK(t), "client-certificate-data"))
}
