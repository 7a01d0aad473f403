package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	xunicode "golang.org/x/text/encoding/unicode"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"pgregory.net/rapid"
)

func outputs(value string) string {
	return `{"token": {"sensitive": true, "value": "CANARY"},` + "\r\n" + `"hosts": {"type": "any", "value": ` + value + `}}`
}

// summary writes each host as NAME=USER@ADDRESS:PORT/PRIVATE, without the parts that it lacks.
func summary(hosts []Host) string {
	var all []string
	for _, h := range hosts {
		text := strings.TrimPrefix(h.User+"@"+h.Address, "@")
		text = strings.TrimPrefix(h.Name+"="+text, "=")
		if h.Port != 0 {
			text += fmt.Sprint(":", h.Port)
		}
		if h.PrivateAddress.IsValid() {
			text += "/" + h.PrivateAddress.String()
		}
		all = append(all, text)
	}
	return strings.Join(all, " ")
}

func workersFrom(t *testing.T, text, keys string) ([]Host, error) {
	dir := t.TempDir()
	assert.NilError(t, os.WriteFile(filepath.Join(dir, "out.json"), []byte(text), 0o600))
	c, err := parseHosts(dir, "", "hostsFrom: {terraform: out.json, "+keys+"}")
	if err != nil {
		return nil, err
	}
	return c.Pools[1].Hosts, nil
}

func TestTerraformShapes(t *testing.T) {
	for _, test := range [][2]string{
		{`"a"`, "a"},
		{`[]`, ""},
		{`{}`, ""},
		{`["b", "a"]`, "b a"},
		{`[["b", "a"], ["c"]]`, "b a c"},
		{`"10.2.0.1\n10.2.0.2"`, "10.2.0.1 10.2.0.2"},
		{`"a.test, b.test"`, "a.test b.test"},
		{`"[\"b\",\"a\"]"`, "b a"},
		{`{"y": "b", "X_1": "a"}`, "x-1=a y=b"},
		{`{"host": "10.2.0.1", "other": "10.2.0.2"}`, "host=10.2.0.1 other=10.2.0.2"},
		{`{"ssh": {"address": "a"}, "web": {"address": "b"}}`, "ssh=a web=b"},
		{`{"address": "a", "port": 2222.0, "user": null}`, "a:2222"},
		{`{"x": {"address": "a", "private_address": "10.0.0.5", "port": "2"}}`, "x=a:2/10.0.0.5"},
		{`{"x": {"address": "a", "name": "own"}, "y": {"ip": "b", "hostname": "other"}}`, "own=a y=b"},
		{`{"ip": "10.2.0.1/24", "name": "a"}`, "a=10.2.0.1"},
		{`[{"publicIp": "a", "Private-IP": "10.2.0.1", "id": 7, "tags": {"ip": "x"}, "ssh_key": "CANARY"}]`, "a/10.2.0.1"},
		{`[{"public_ip": "", "public_dns": "", "private_ip": "10.2.0.1"}]`, "10.2.0.1/10.2.0.1"},
		{`[{"ip_address": "192.0.2.1", "ipv4": ["192.0.2.1", "10.2.0.1"], "private_ip": true, "private_ip_address": "10.2.0.1"}]`, "192.0.2.1/10.2.0.1"},
		{`[{"public_ip": "a", "private_ips": ["10.2.0.1", "10.2.0.2"]}]`, "a"},
		{`[{"ansible_host": "a", "ip": "10.2.0.1", "ansible_user": "ops", "role": "worker"}]`, "ops@a"},
		{`{"public_ips": ["a", ""], "private_ips": ["10.2.0.1", "10.2.0.2"], "names": ["x", "y"], "zones": ["z"]}`, "x=a/10.2.0.1 y=10.2.0.2/10.2.0.2"},
		{`{"public_address": [], "private_address": ["10.2.0.1"], "ssh_user": "ops"}`, "ops@10.2.0.1/10.2.0.1"},
		{`{"public_ips": [], "private_ips": []}`, ""},
		{`{"public_ip": {"y": "b", "x": "a"}, "private_ip": {"x": "10.2.0.1", "y": "10.2.0.2"}}`, "x=a/10.2.0.1 y=b/10.2.0.2"},
		{`{"cluster": "prod", "size": 2, "nodes": [{"ip": "a"}, {"ip": "b"}]}`, "a b"},
	} {
		wide, err := xunicode.UTF16(xunicode.LittleEndian, xunicode.UseBOM).NewEncoder().String(outputs(test[0]))
		assert.NilError(t, err)
		for _, text := range []string{outputs(test[0]), "\ufeff" + outputs(test[0]), wide} {
			hosts, err := workersFrom(t, text, "output: hosts")
			assert.Check(t, err, test[0])
			assert.Check(t, cmp.Equal(summary(hosts), test[1]), test[0])
		}
	}
}

func TestOtherInstallersOutputs(t *testing.T) {
	text, err := os.ReadFile("testdata/outputs.json")
	assert.NilError(t, err)
	for keys, want := range map[string]string{
		"output: kubeone_hosts":                                           "one=ubuntu@10.2.0.1:22/10.2.0.1 two=ubuntu@10.2.0.2:22/10.2.0.2",
		"output: kubeone_static_workers.small":                            "root@192.0.2.3/10.2.0.3",
		"output: k0s_cluster, role: worker":                               "ubuntu@192.0.2.6/10.2.0.6",
		"output: k0s_cluster, role: Controller":                           "ubuntu@192.0.2.5",
		"output: worker_ips":                                              "demo-work-0=192.0.2.7/10.2.0.7",
		"output: rke_nodes, role: etcd+controlplane":                      "first=rancher@192.0.2.8/10.2.0.8",
		"output: addresses, privateAddresses: internal_ips, names: names": "p=192.0.2.10/10.2.0.10 q=192.0.2.11/10.2.0.11",
	} {
		hosts, err := workersFrom(t, string(text), keys)
		assert.Check(t, err, keys)
		assert.Check(t, cmp.Equal(summary(hosts), want), keys)
	}
	for keys, want := range map[string]string{
		"output: kubeone_static_workers":                  "set output to kubeone_static_workers.big or kubeone_static_workers.small",
		"output: kubeone_static_workers.tiny":             `has no key "tiny"; use big or small`,
		"output: addresses.first":                         "write output: addresses",
		"output: k0s_cluster":                             "add role: with controller or worker",
		"output: rke_nodes, role: etcd":                   "use controlplane+etcd or worker",
		"output: worker_ips, role: worker":                "remove role",
		"output: worker_ips, names: names":                "holds more than addresses",
		"output: addresses, privateAddresses: worker_ips": "worker_ips is not a list or a map of text",
	} {
		_, err := workersFrom(t, string(text), keys)
		assert.Check(t, cmp.ErrorContains(err, want), keys)
	}
}

func TestTheBastionThatAllHostsNameIsUsed(t *testing.T) {
	const planes = "- {name: cp, roles: [control-plane, etcd], hostsFrom: {terraform: outputs.json, output: kubeone_hosts}}\n"
	bastion := func(provider, workers string) *Bastion {
		file := "apiVersion: slipway/v1\nname: demo\nprovider: {ssh: {" + provider + "}}\npools:\n" + planes + workers
		c, err := Parse([]byte(file), Source{Name: "f", Dir: "testdata"})
		assert.NilError(t, err)
		return c.Provider.SSH.Bastion
	}
	assert.DeepEqual(t, bastion("", ""), &Bastion{Address: "192.0.2.100", User: "jump", Port: 22})
	assert.DeepEqual(t, bastion("bastion: {address: mine}", ""), &Bastion{Address: "mine"})
	assert.Assert(t, bastion("", "- {name: work, roles: [worker], hosts: [{address: a}]}") == nil)
}

func TestTerraformMistakes(t *testing.T) {
	for _, test := range [][2]string{
		{`["10.0.0.2"]`, "naming no output"},
		{`{"a": {"public_ip": "10.0.0.2"}}`, "naming no output"},
		{`token = "CANARY"`, "line 1 is not valid JSON"},
		{`{}`, "it has no outputs"},
		{`{"token": {"value": "CANARY"}}`, `no output "hosts"; use token`},
		{outputs(`null`), "it has no address"},
		{outputs(`[{"public_ip": null, "password": "CANARY"}]`), "hosts[0]: it has no address"},
		{outputs(`[true]`), "hosts[0]: must be an address"},
		{outputs(`[{"wan": "a", "password": "CANARY"}]`), "hosts[0] has no key that slipway knows for an address"},
		{outputs(`{"x": {"wan": "a", "lan": "b"}}`), "set output to hosts.x"},
		{outputs(`[{"public_ip": "a", "floating_ip": "b"}]`), "floating_ip and public_ip differ"},
		{outputs(`{"public_ips": ["a"], "private_ips": ["10.2.0.1", "10.2.0.2"]}`), "the 1 entries of public_ips do not pair up with the 2 of private_ips"},
		{outputs(`{"public_ips": {"x": "a"}, "private_ips": {"y": "10.2.0.1"}}`), "do not pair up"},
		{outputs(`{"public_ip": "a", "private_ips": ["10.2.0.1", "10.2.0.2"]}`), "one address in public_ip and several in private_ips"},
		{outputs(`{"name": "x", "ips": ["a", "b"]}`), "one name for 2 addresses"},
		{outputs(`{"masters": ["a"], "workers": []}`), "set output to hosts.masters or hosts.workers"},
		{outputs(`{"master": "10.2.0.1", "workers": ["a"]}`), "set output to hosts.master or hosts.workers"},
		{outputs(`[{"ip": "a", "role": "master"}, {"ip": "b"}]`), "only some of its hosts have a role"},
		{outputs(`[{"address": "a", "port": 1e9}]`), "port must be"},
		{outputs(`["10.0.0.1"]`), "also the address of"},
		{outputs(`["10.2.0.0/24"]`), "not an IP address"},
		{outputs(`"-----BEGIN KEY-----\nCANARY\n-----END KEY-----"`), "not an IP address"},
		{outputs(`["a; reboot"]`), "not an IP address"},
	} {
		_, err := workersFrom(t, test[0], "output: hosts")
		if assert.Check(t, cmp.ErrorContains(err, test[1]), test[0]) {
			assert.Check(t, !strings.Contains(err.Error(), "CANARY"), test[0])
		}
	}
}

func TestTerraformAddressesArriveInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		addresses := rapid.SliceOfN(rapid.StringMatching(`[\w.:-]{1,20}`), 1, 8).Draw(t, "addresses")
		value, err := json.Marshal(addresses)
		assert.NilError(t, err)
		hosts, err := (&HostsFrom{Output: "hosts"}).hostsIn([]byte(outputs(string(value))))
		assert.NilError(t, err)
		assert.Equal(t, len(hosts), len(addresses))
		for i, address := range addresses {
			assert.Equal(t, hosts[i].Host, Host{Address: address})
		}
	})
}

func TestAnyOutputGivesHostsOrAnError(t *testing.T) {
	keys := rapid.SampledFrom([]string{"address", "public_ips", "private_ip", "name", "ssh", "spec", "hosts", "host", "role", "x", ""})
	var anyValue func(depth int) *rapid.Generator[any]
	anyValue = func(depth int) *rapid.Generator[any] {
		plain := rapid.SampledFrom([]any{nil, true, 22.0, "", "a", "10.2.0.1", "10.2.0.1 10.2.0.2"})
		if depth == 0 {
			return plain
		}
		inner := anyValue(depth - 1)
		return rapid.OneOf(plain, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(keys, inner, 0, 3).AsAny())
	}
	rapid.Check(t, func(t *rapid.T) {
		for _, value := range rapid.SliceOfN(anyValue(3), 50, 50).Draw(t, "values") {
			hosts, _ := hostsOf("hosts", value)
			for _, host := range hosts {
				assert.Assert(t, host.Address != "")
			}
		}
	})
}
