package cluster

import (
	"strings"
	"testing"
	"time"

	ignition "github.com/coreos/ignition/v2/config/v3_3"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"

	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/firstboot"
	"slipway/internal/kube"
	"slipway/internal/node"
)

const canary = "CANARY"

// invite returns the pool's user data, and the files in it.
func invite(t *testing.T, file string, format firstboot.Format) (data []byte, files []node.File, err error) {
	isolate(t)
	t.Setenv("PASSWORD", canary)
	dir := t.TempDir()
	create(t, dir, file)
	c := open(t, dir, file)
	defer c.Close()
	r := c.ledger.read()
	e := &entry{cluster: c.newDraft(c.sketch(), r.Versions).final(r), token: kube.NewToken(nil, time.Now())}
	e.cluster.Endpoint = distro.NodeBalancer
	inner := c.distro.Joining(e.cluster)
	e.joining.Files = func(invitation distro.JoinRequest) ([]node.File, error) {
		files, err = inner.Files(invitation)
		return files, err
	}
	pool, err := c.workerPool("Work")
	assert.NilError(t, err)
	data, err = c.userData(t.Context(), e, pool, format, "amd64")
	return data, files, err
}

func TestUserDataIsSmallValidAndHoldsNothingLasting(t *testing.T) {
	const site = `pki: {algorithm: rsa-2048}
network: {cni: none}
artifacts: {mirror: 'https://mirror.example.com/artifacts/'}
proxy: {url: 'http://proxy.example.com', username: a, password: {env: PASSWORD}}
registries: [{host: docker.io, mirrors: ['https://mirror.example.com'], username: a, password: {env: PASSWORD}}]
pools:
  - {name: cp, roles: [control-plane, etcd]}
  - {name: work, roles: [worker], count: 0, files: [{path: /etc/key, from: {env: PASSWORD}}]}
`
	for _, distribution := range []string{"plain", "kubeadm"} {
		for _, format := range []firstboot.Format{firstboot.CloudConfig, firstboot.Ignition} {
			data, files, err := invite(t, site+"kubernetes: {distribution: "+distribution+"}", format)
			assert.NilError(t, err)
			t.Log(distribution, format, len(data))
			var all string
			for _, f := range files {
				all += string(f.Content)
				assert.Check(t, !f.IsSecret() || strings.HasSuffix(f.Path, "/token"), f.Path)
			}
			for _, secret := range []string{canary, "PRIVATE KEY", "auth ="} {
				assert.Check(t, !strings.Contains(all, secret), secret)
			}
			assert.Check(t, cmp.Contains(all, "from https://mirror.example.com/artifacts/dl.k8s.io/release/"))
			if format == firstboot.Ignition {
				_, report, err := ignition.Parse(data)
				assert.NilError(t, err)
				assert.Equal(t, report.String(), "")
				assert.Check(t, !strings.Contains(all, " /usr/local/bin/"), "Flatcar's /usr is read-only")
			}
		}
	}
}

func TestUserDataThatNeedsASecretIsRefused(t *testing.T) {
	const files = "files: [{path: /etc/pull.yaml, from: {env: PASSWORD}}]"
	const pools = "pools: [{name: cp, roles: [control-plane, etcd], " + files + "}, {name: work, roles: [worker], " + files + "}]\n"
	for setting, want := range map[string]string{
		"artifacts: {mirror: 'https://example.com', username: a, password: {env: PASSWORD}}":     "would need a password",
		"proxy: {url: 'http://example.com', username: a, password: {env: PASSWORD}}":             "would need a password",
		"kubernetes: {extraArgs: {kubelet: {image-credential-provider-config: /etc/pull.yaml}}}": "cannot start without /etc/pull.yaml",
	} {
		_, _, err := invite(t, pools+setting, firstboot.CloudConfig)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, fail.KindOf(err), fail.Refused)
	}
}

func TestAWorkerCannotClaimWhatIsAnothers(t *testing.T) {
	const file = threeAndTwo + "kubernetes: {api: {names: ['*.k8s.example.com']}}\nnetwork: {pods: 10.244.0.0/21}"
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	isolate(t)
	dir := t.TempDir()
	create(t, dir, file)
	c := open(t, dir, file)
	defer c.Close()
	layout, live, want := c.sketch(), map[string]*kube.Node{}, map[string]string{}
	for _, n := range []struct{ name, pool, address, key, refusal string }{
		{"a", "work", "198.51.100.1", key, ""},
		{"a2", "work", "198.51.100.1", key, "198.51.100.1 belongs to"},
		{"api.k8s.example.com", "work", "198.51.100.2", key, "*.k8s.example.com belongs to"},
		{"b", "work", layout.Machines["cp-1"].Address, key, "belongs to the API or to another node"},
		{"c", "cp", "198.51.100.3", key, `no pool "cp" whose only role is worker`},
		{"d", "work", "127.0.0.1", key, "not one that a node can have"},
		{"e", "work", "169.254.1.1", key, "not one that a node can have"},
		{"f", "work", c.config.Network.DNSAddress.String(), key, "not one that a node can have"},
		{"g", "work", "198.51.100.4", key + "\n* " + key, "no valid host key"},
		{"hook.default.svc", "work", "198.51.100.5", key, "its name is not"},
		{"kubernetes", "work", "198.51.100.6", key, "kubernetes belongs to"},
		{"10.0.0.1", "work", "198.51.100.7", key, "its name is not"},
		{"x", "work", "198.51.100.8", key, ""},
		{"y", "work", "198.51.100.9", key, ""},
		{"z", "work", "198.51.100.10", key, "no /24 left"},
	} {
		live[n.name] = &kube.Node{Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: n.address}}}}
		live[n.name].Annotations, want[n.name] = map[string]string{distro.PoolAnnotation: n.pool, distro.HostKeyAnnotation: n.key}, n.refusal
	}
	live["by-hand"] = &kube.Node{}
	candidates, warnings := c.vet(layout, live)
	assert.Equal(t, len(candidates), 3)
	assert.Equal(t, len(warnings), len(want)-3)
	for _, warning := range warnings {
		name, _, _ := strings.Cut(warning, " ")
		assert.Check(t, want[name] != "" && strings.Contains(warning, want[name]), warning)
	}
}
