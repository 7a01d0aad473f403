//go:build e2e

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"sigs.k8s.io/yaml"

	"slipway/internal/config"
	"slipway/internal/infra/cloud/cloudtest"
	"slipway/test/harness"
)

const (
	etcdPort     = "2379"
	etcdPeerPort = "2380"
	kubeletPort  = "10250"

	userDataLimit = 16384
)

// onCloud is a cluster on a fake cloud. It keeps all that slipway prints, for destroy to search.
type onCloud struct {
	*harness.Cluster
	cloud   *harness.Cloud
	printed strings.Builder
}

func newOnCloud(t *testing.T, cloud *harness.Cloud, body string) *onCloud {
	t.Cleanup(func() { assert.Check(t, cmp.Len(cloud.Fake.Violations(), 0)) })
	return &onCloud{Cluster: cloud.Cluster(t, body), cloud: cloud}
}

func (c *onCloud) run(t *testing.T, args ...string) harness.Result {
	t.Helper()
	result := c.Slipway(t, append(args, "-v")...)
	c.printed.WriteString(result.Output())
	return result
}

// apply must succeed and leave nothing to do.
func (c *onCloud) apply(t *testing.T, flags ...string) harness.Result {
	t.Helper()
	result := c.run(t, append([]string{"apply", "--yes"}, flags...)...).Expect(t, 0)
	c.run(t, "plan", "--detailed-exitcode").Expect(t, 0)
	return result
}

func (c *onCloud) check(t *testing.T) {
	assert.DeepEqual(t, c.Check(t), allChecks)
	c.run(t, "status").OK(t)
}

// expectClosed takes ports that the server listens on. SSH shows that the address itself can be reached.
func (c *onCloud) expectClosed(t *testing.T, slot string, ports ...string) {
	server := c.cloud.Console(t, c.Name+"-"+slot)
	dial := func(port string, limit time.Duration) error {
		conn, err := net.DialTimeout("tcp", net.JoinHostPort(server.Address, port), limit)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	assert.NilError(t, dial("22", time.Minute))
	for _, port := range ports {
		assert.Check(t, server.Sh(t, `ss -Hltn sport "$1"`, port) != "", "nothing listens on %s of %s", port, slot)
		// A refusal would have come from the server itself, past the firewall.
		assert.Check(t, cmp.ErrorContains(dial(port, time.Second), "timeout"), "port %s of %s", port, slot)
	}
}

func (c *onCloud) hostKeys(t *testing.T) {
	recorded := map[string]string{}
	for _, node := range c.Outputs(t).Nodes {
		recorded[node.PrivateAddress] = node.HostKey
	}
	for _, guest := range c.cloud.Fake.Guests() {
		served := c.cloud.Console(t, guest.Name).Sh(t, `ssh-keyscan 127.0.0.1 | grep -v '^#' | cut -d ' ' -f 2,3`)
		private := regexp.MustCompile(`(?s)-----BEGIN OPENSSH PRIVATE KEY.*?END OPENSSH PRIVATE KEY-----`).FindString(unpack(t, string(guest.UserData)))
		injected, err := ssh.ParsePrivateKey([]byte(private))
		assert.NilError(t, err, "the host key in the user data of %s", guest.Name)
		assert.Check(t, served != "" && !strings.Contains(served, base64.StdEncoding.EncodeToString(injected.PublicKey().Marshal())), "%s serves the injected key", guest.Name)
		if guest.Name != c.Name+"-bastion" {
			assert.Check(t, cmp.Equal(served, recorded[guest.Private.String()]), guest.Name)
		}
	}
}

// unpack returns user data followed by each of its keys and files as a machine gets them.
func unpack(t *testing.T, userData string) string {
	var parsed struct {
		Keys  map[string]string                    `json:"ssh_keys"`
		Files []struct{ Encoding, Content string } `json:"write_files"`
	}
	assert.NilError(t, yaml.Unmarshal([]byte(userData), &parsed))
	parts := slices.Collect(maps.Values(parsed.Keys))
	for _, file := range parsed.Files {
		if file.Encoding != "" {
			// It is one compressed file, or a compressed archive of them all.
			packed, err := base64.StdEncoding.DecodeString(file.Content)
			assert.NilError(t, err)
			reader, err := gzip.NewReader(bytes.NewReader(packed))
			assert.NilError(t, err)
			content, err := io.ReadAll(reader)
			assert.NilError(t, err)
			file.Content = string(content)
		}
		parts = append(parts, file.Content)
	}
	return strings.Join(append(parts, userData), "\n")
}

// secrets returns pieces of every key that a control plane has.
func (c *onCloud) secrets(t *testing.T) []string {
	for _, node := range c.Outputs(t).Nodes {
		if slices.Contains(node.Roles, config.ControlPlane) {
			found, _ := keyPieces(c.SSH(t, node.Name, "cd "+pkiDir+" && cat ca.key sa.key $(find . -name '*.key')").OK(t))
			return found
		}
	}
	t.Fatal("there is no control plane")
	return nil
}

func (c *onCloud) destroy(t *testing.T) { c.destroyHiding(t, c.secrets(t)) }

// destroyHiding must leave nothing. It ends by searching all that was printed, and all user data, for the secrets.
func (c *onCloud) destroyHiding(t *testing.T, secrets []string) {
	secrets = append(secrets, cloudtest.Secret, "AGE-SECRET-KEY-")
	c.run(t, "destroy", "--confirm", c.Name).OK(t)
	assert.Check(t, cmp.Len(c.cloud.Fake.Inventory(), 0))
	assert.Check(t, cmp.Len(c.cloud.Containers(t), 0))

	assert.Assert(t, strings.Contains(c.printed.String(), "level=DEBUG"))
	assert.Check(t, !strings.Contains(c.printed.String(), "PRIVATE KEY-----"), "slipway printed a key")
	places := map[string]string{"the output": c.printed.String()}
	for _, guest := range c.cloud.Booted() {
		t.Logf("the user data of %s takes %d bytes", guest.Name, len(guest.UserData))
		assert.Check(t, len(guest.UserData) < userDataLimit)
		places["the user data of "+guest.Name+", "+guest.ID] = unpack(t, string(guest.UserData))
	}
	assert.Assert(t, len(places) > 1)
	for place, text := range places {
		for _, secret := range secrets {
			assert.Check(t, !strings.Contains(text, secret), "%s holds %q", place, secret)
		}
	}
}
