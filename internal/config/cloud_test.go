package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/config"
	"slipway/internal/host"
)

const (
	cloudHead = "apiVersion: slipway/v1\nname: demo\n"
	publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"
)

func onePool(keys string) string {
	return "\npools: [{name: all, roles: [control-plane, etcd, worker], " + keys + "}]"
}

func TestCloudSpellings(t *testing.T) {
	for clean, typed := range map[string]string{
		"provider: {hetzner: {location: fsn1}}" + onePool("type: cx23, image: debian-13"):   "provider: {hetzner: {location: FSN1, network: 10.0.0.0/16}}" + onePool("type: CX23, image: Debian"),
		"provider: {linode: {region: us-east, allow: {ports: [80/tcp, 53/udp, 1-9/tcp]}}}":  "provider: {linode: {region: US-East, allow: {ports: [80, 53/UDP, 1 - 9]}}}",
		"provider: {aws: {region: eu-west-1}}":                                              "provider: {aws: {region: eu-west-1, zones: [eu-west-1c, EU-WEST-1A, eu-west-1b, eu-west-1a]}}",
		"provider: {aws: {region: eu-west-1, allow: {ssh: [10.0.0.0/8, '2001:db8::/32']}}}": "provider: {aws: {region: eu-west-1, allow: {ssh: ['2001:DB8::/32', 10.0.0.0/8, 10.0.0.0/8]}}}",
	} {
		assert.Equal(t, toJSON(t, mustParse(t, cloudHead+typed)), toJSON(t, mustParse(t, cloudHead+clean)))
	}
}

func TestWithoutIPv4EveryPoolIsPrivate(t *testing.T) {
	assert.Assert(t, mustParse(t, cloudHead+"provider: {hetzner: {location: fsn1, publicNet: {ipv4: false}}}").Pools[0].Private)
}

func TestCloudMistakes(t *testing.T) {
	hetzner := func(keys string) string { return "provider: {hetzner: {location: fsn1, " + keys + "}}" }
	for text, want := range map[string]string{
		"provider: {hetzner: {}}":                                              `the key "location" is missing`,
		"provider: {linode: {region: a}, aws: {region: b}}":                    "not both linode and aws",
		"provider: {local: {}}" + onePool("type: cx23"):                        "pools[0].type: only hetzner, linode and aws take this key",
		hetzner("") + onePool("hosts: [{address: a.test}]"):                    "only the ssh provider takes existing hosts",
		hetzner("") + onePool("join: self"):                                    "only a pool whose one role is worker",
		hetzner("") + onePool("image: 'a b'"):                                  "neither a short name",
		hetzner("") + onePool("count: 2, privateAddresses: [10.0.1.1]"):        "2 machines and this lists 1",
		hetzner("") + onePool("privateAddresses: [10.1.0.9]"):                  "outside the machines' network",
		hetzner("") + onePool("privateAddresses: [10.0.0.9, 10.0.0.9]"):        "each machine needs its own",
		hetzner("network: 10.244.0.0/16"):                                      "overlaps network.pods",
		hetzner("network: 11.0.0.0/16"):                                        "is not private",
		hetzner("labels: {slipway/uid: a}"):                                    "reserved for slipway",
		hetzner("labels: {a: 'b c'}"):                                          "not a valid value",
		hetzner("allow: {ssh: []}"):                                            "must not be empty",
		hetzner("allow: {ssh: [203.0.113.7/24]}"):                              "203.0.113.7/32 for the one address",
		hetzner("allow: {ports: [70000]}"):                                     "not a port from 1 to 65535",
		hetzner("allow: {ports: [90-80]}"):                                     "not a port from 1 to 65535",
		hetzner("sshKeys: [{key: nonsense}]"):                                  "must be one public key",
		"provider: {linode: {region: us-east, network: 192.168.0.0/16}}":       "Linode keeps for itself",
		"provider: {linode: {region: us-east, tags: [ab]}}":                    "3 to 50 characters",
		"provider: {linode: {region: us-east}}" + onePool("location: eu-west"): "lies in one region",
		"provider: {aws: {region: eu-west-1, network: 10.0.0.0/24}}":           "between /16 and /20",
		"provider: {aws: {region: eu-west-1, zones: [us-east-1a]}}":            "not a zone of eu-west-1",
		"provider: {aws: {region: eu-west-1, tags: {Name: a}}}":                "set by AWS or by slipway",
	} {
		_, err := parse(cloudHead + text)
		got := problems(t, err)
		assert.Check(t, cmp.Contains(got, want))
		assert.Check(t, !strings.Contains(got, "\n"), "one mistake was reported twice: %s", got)
	}
}

func TestPublicKeys(t *testing.T) {
	dir := t.TempDir()
	read := func(content string) (lines []string, _ error) {
		assert.NilError(t, os.WriteFile(filepath.Join(dir, "key"), []byte(content), 0o600))
		c, err := config.Parse([]byte(cloudHead+"provider: {hetzner: {location: fsn1, sshKeys: [{file: key}, {key: "+publicKey+"}]}}"), config.Source{Dir: dir})
		assert.NilError(t, err)
		keys, err := c.PublicKeys()
		for _, key := range keys {
			lines = append(lines, host.KeyLine(key))
		}
		return lines, err
	}
	lines, err := read("\uFEFF" + publicKey + " me@laptop\r\n")
	assert.NilError(t, err)
	assert.DeepEqual(t, lines, []string{publicKey})
	_, err = read("-----BEGIN OPENSSH PRIVATE KEY-----\nc2VjcmV0\n")
	assert.ErrorContains(t, err, "provider.hetzner.sshKeys[0]: it must be one public key")
	assert.Assert(t, !strings.Contains(err.Error(), "c2VjcmV0"))
}
