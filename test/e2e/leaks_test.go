//go:build e2e

package e2e

import (
	"encoding/base64"
	"encoding/pem"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

// keyPieces returns pieces of each key in the PEM text, in each form that a leak could take.
func keyPieces(pemText string) (pieces []string, keys int) {
	for block, rest := pem.Decode([]byte(pemText)); block != nil; block, rest = pem.Decode(rest) {
		keys++
		text := pem.EncodeToMemory(block)
		lines := strings.Split(string(text), "\n")
		// Lines of the PEM, the bare DER, and the PEM encoded again as in a kubeconfig or JSON.
		pieces = append(pieces, lines[1], lines[2], string(block.Bytes), base64.StdEncoding.EncodeToString(text[:150]))
	}
	return pieces, keys
}

// keyMaterial returns pieces of every key on a control plane.
func (c *ha) keyMaterial(t *testing.T) []string {
	pieces, keys := keyPieces(c.SSH(t, "cp-1", "cat "+pkiDir+"*.key "+pkiDir+"etcd/*.key").OK(t))
	pieces = append(pieces, "PRIVATE KEY-----", "AGE-SECRET-KEY-")
	assert.Assert(t, keys >= 11, "found only %d keys", keys)

	match := regexp.MustCompile(`secret: "(.+)"`).FindStringSubmatch(c.SSH(t, "cp-1", "cat", pkiDir+"encryption.yaml").OK(t))
	assert.Assert(t, match != nil, "found no encryption key")
	raw, err := base64.StdEncoding.DecodeString(match[1])
	assert.NilError(t, err)
	return append(pieces, match[1], string(raw))
}

func (c *ha) keysInOutput(t *testing.T) {
	pieces := c.keyMaterial(t)
	places := map[string]string{"the creation": c.creation, "the first saved plan": c.Read(t, "first.json")}
	assert.Assert(t, cmp.Contains(c.creation, "level=DEBUG"))

	// A diff is where a key would slip out: of a changed key file, or of a plain file that holds a key by mistake.
	c.SSH(t, "cp-1", "echo >>"+pkiDir+"scheduler.key && cat "+pkiDir+"ca.key >>/etc/crictl.yaml").OK(t)
	assert.DeepEqual(t, summarise(c.Pending(t)), []string{
		"node/cp-1/kube-scheduler: restart kube-scheduler.service", "node/cp-1/kube-scheduler: update " + pkiDir + "scheduler.key",
		"node/cp-1/tools: update /etc/crictl.yaml",
	})
	for _, command := range []string{
		"plan", "plan -o json", "plan --out repair.json", "apply --yes", "render --out rendered", "status", "status -o json", "output -o json",
	} {
		places[command] = c.Slipway(t, append(strings.Fields(command), "-v")...).Expect(t, 0).Output()
	}
	places["the saved repair"] = c.Read(t, "repair.json")
	places["the journal"] = c.SSH(t, "cp-1", "journalctl", "--no-pager", "--all").OK(t)
	for _, dir := range []string{".slipway", "rendered"} {
		assert.NilError(t, fs.WalkDir(os.DirFS(c.Home), dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				places[path] = c.Read(t, path)
			}
			return err
		}))
	}
	assert.Assert(t, strings.HasPrefix(places[".slipway/"+c.Name+"/state.age"], "age-encryption.org/v1"))
	assert.Assert(t, places["rendered/cp-1"+pkiDir+"ca.key"] != "", "render left out the CA's key file")

	for place, text := range places {
		for _, piece := range pieces {
			assert.Check(t, !strings.Contains(text, piece), "%s holds %q", place, piece)
		}
	}
	c.ExpectSettled(t)
}
