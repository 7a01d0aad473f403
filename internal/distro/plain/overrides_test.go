package plain_test

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/distro/base"
)

func TestAnAuthorizationFileReplacesTheModes(t *testing.T) {
	for file, wantModes := range map[string]bool{"": true, "kubernetes: {extraArgs: {apiServer: {authorization-config: /etc/authz.yaml}}}\n": false} {
		c := describe(t, file)
		unit := filesOf(t, c, c.Nodes[0])["/etc/systemd/system/kube-apiserver.service"]
		assert.Equal(t, strings.Contains(string(unit.Content), "--authorization-mode="), wantModes, file)
	}
}

func TestDNSToleratesTaintsOnlyWhenEveryNodeHasOne(t *testing.T) {
	const tainted = "pools:\n- {name: a, roles: [control-plane, etcd, worker], taints: ['only=us:NoSchedule']}\n"
	for file, want := range map[string]bool{tainted: true, tainted + "- {name: b, roles: [worker]}\n": false} {
		dns, err := base.CoreDNS(describe(t, file))
		assert.NilError(t, err)
		assert.Equal(t, strings.Contains(string(dns.YAML), "- {operator: Exists}"), want, file)
	}
}

// A second writer would replace the file before the API server's step could save it for a rollback.
func TestAPoolFileIsWrittenOnlyByWhatNamesIt(t *testing.T) {
	c := describe(t, `kubernetes: {extraArgs: {apiServer: {audit-policy-file: /etc/audit.yaml}}}
pools: [{name: a, roles: [control-plane, etcd, worker], files: [{path: /etc/audit.yaml, content: x}, {path: /etc/motd, content: x}]}]`)
	writers := map[string]string{}
	for _, s := range servicesOf(t, c, c.Nodes[0]) {
		for _, f := range s.Files {
			writers[f.Path] += s.Name
		}
	}
	assert.Equal(t, writers["/etc/audit.yaml"], "kube-apiserver")
	assert.Equal(t, writers["/etc/motd"], "files")
}
