package config

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

const someHostKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"

func parseHosts(dir, provider, pool string) (*Cluster, error) {
	const file = "apiVersion: slipway/v1\nname: demo\nprovider: {ssh: {%s}}\npools:\n" +
		"- {name: cp, roles: [control-plane, etcd], hosts: [{name: cp, address: 10.0.0.1, privateAddress: 10.1.0.1}]}\n- {name: work, roles: [worker], %s}\n"
	return Parse(fmt.Appendf(nil, file, provider, pool), Source{Name: "f", Dir: dir})
}

func TestHostsBecomeNodes(t *testing.T) {
	dir := t.TempDir()
	c, err := parseHosts(dir, "key: id, bastion: {address: My_Alias}",
		"hosts: [{address: '2001:DB8::1', key: keys/b, hostKey: '"+someHostKey+" root@b'}, {address: 10.0.0.1, port: 2222, name: b.example.test}]")
	assert.NilError(t, err)
	assert.Equal(t, c.Provider.SSH.Key, filepath.Join(dir, "id"))
	assert.Equal(t, c.Provider.SSH.Bastion.Address, "My_Alias")
	nodes := c.Nodes()
	assert.DeepEqual(t, []string{nodes[0].Name, nodes[1].Name, nodes[2].Name}, []string{"cp", "", "b.example.test"})
	assert.Equal(t, *nodes[1].Host, Host{Address: "2001:db8::1", Key: filepath.Join(dir, "keys", "b"), HostKey: someHostKey})
}

func TestHostMistakes(t *testing.T) {
	for pool, want := range map[string]string{
		"count: 2":                                           "the ssh provider makes no machines",
		"count: 1, hosts: [{address: b}]":                    "remove count",
		"hosts: [{address: ops@b}]":                          "a user and a port have keys of their own",
		"hosts: [{address: 'b:22'}]":                         "a user and a port have keys of their own",
		"hosts: [{address: -oProxyCommand}]":                 "not an IP address",
		"hosts: [{address: 10.0.0.256}]":                     "not an IP address",
		"hosts: [{address: b, user: 'a b'}]":                 "not a user name",
		"hosts: [{address: b, name: b_1}]":                   "not a node name",
		"hosts: [{address: b, name: cp}]":                    "also the name of pools[0].hosts[0]",
		"hosts: [{address: 10.0.0.1, port: 22}]":             "also the address of pools[0].hosts[0]",
		"hosts: [{address: b, privateAddress: 10.1.0.1}]":    "also the privateAddress of",
		"hosts: [{address: b, privateAddress: 127.0.0.1}]":   "that another host could reach",
		"hosts: [{address: b, hostKey: 'SHA256:abc'}]":       "not its fingerprint",
		"hostsFrom: {terraform: absent.json, output: hosts}": "terraform output -json",
	} {
		_, err := parseHosts(t.TempDir(), "", pool)
		assert.Check(t, cmp.ErrorContains(err, want), pool)
	}
	_, err := parseHosts(t.TempDir(), "sudoPassword: CANARY", "count: 0")
	assert.ErrorContains(t, err, "never written in this file")
	assert.Assert(t, !strings.Contains(err.Error(), "CANARY"))
}
