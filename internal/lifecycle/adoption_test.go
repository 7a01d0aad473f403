package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/plain"
	"slipway/internal/infra"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/record"
)

func TestAWorkerCannotClaimWhatIsAnothers(t *testing.T) {
	const file = `apiVersion: slipway/v1
name: demo
provider: {local: {}}
kubernetes: {api: {names: ['*.k8s.example.com']}}
network: {pods: 10.244.0.0/21}
pools: [{name: cp, count: 3, roles: [control-plane, etcd]}, {name: work, count: 2, roles: [worker]}]
`
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	cfg, err := config.Parse([]byte(file), config.Source{Name: "test"})
	assert.NilError(t, err)
	distribution := plain.Distribution{}
	spec := &model.Spec{Config: cfg, Distro: distribution, Traits: distribution.Traits()}
	inv := &model.Inventory{
		State:    &record.State{},
		Provided: &infra.Layout{Nodes: cfg.Nodes(), Machines: map[string]infra.Machine{}},
		APINodes: map[string]*kubeobj.Node{"by-hand": {}},
	}
	for i, n := range cfg.Nodes() {
		address := fmt.Sprint("192.0.2.", i+1)
		inv.Provided.Machines[n.Name] = infra.Machine{Address: address, PrivateAddress: address}
	}

	refusals := map[string]string{}
	for _, n := range []struct{ name, pool, address, key, refusal string }{
		{"a", "work", "198.51.100.1", key, ""},
		{"a2", "work", "198.51.100.1", key, "198.51.100.1 belongs to"},
		{"api.k8s.example.com", "work", "198.51.100.2", key, "*.k8s.example.com belongs to"},
		{"b", "work", inv.Provided.Machines["cp-1"].Address, key, "belongs to the API or to another node"},
		{"c", "cp", "198.51.100.3", key, `no pool "cp" whose only role is worker`},
		{"d", "work", "127.0.0.1", key, "not one that a node can have"},
		{"e", "work", "169.254.1.1", key, "not one that a node can have"},
		{"f", "work", cfg.Network.DNSAddress.String(), key, "not one that a node can have"},
		{"g", "work", "198.51.100.4", key + "\n* " + key, "no valid host key"},
		{"hook.default.svc", "work", "198.51.100.5", key, "its name is not"},
		{"kubernetes", "work", "198.51.100.6", key, "kubernetes belongs to"},
		{"10.0.0.1", "work", "198.51.100.7", key, "its name is not"},
		{"x", "work", "198.51.100.8", key, ""},
		{"y", "work", "198.51.100.9", key, ""},
		{"z", "work", "198.51.100.10", key, "no /24 left"},
	} {
		live := &kubeobj.Node{}
		live.Annotations = map[string]string{distro.PoolAnnotation: n.pool, distro.HostKeyAnnotation: n.key}
		live.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: n.address}}
		inv.APINodes[n.name] = live
		if n.refusal != "" {
			refusals[n.name] = n.refusal
		}
	}

	candidates, warnings := Adoptable(spec, inv)
	assert.DeepEqual(t, slices.Sorted(maps.Keys(candidates)), []string{"a", "x", "y"})
	assert.Equal(t, len(warnings), len(refusals))
	for _, warning := range warnings {
		name, _, _ := strings.Cut(warning, " ")
		assert.Check(t, refusals[name] != "" && strings.Contains(warning, refusals[name]), warning)
	}
}
