package rke2

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/distro"
)

func TestKeyStatus(t *testing.T) {
	const prefix = "k8s:enc:aescbc:v1:aescbckey:"
	for output, want := range map[string]distro.KeyStatus{
		"start-a a\n{\"stage\": \"start\", \"activekey\": \"aescbckey\", \"hashmatch\": true}": {
			Stage: distro.KeySettled, Digest: "a", Prefix: prefix,
		},
		"prepare-a a\nlevel=warning {x}\n{\"stage\": \"prepare\", \"activekey\": \"AES-CBC aescbckey\", \"hasherror\": \"no match\"}": {
			Stage: distro.KeyPrepared, Digest: "a", Prefix: prefix, Trouble: "no match",
		},
		"start-a b\n{\"stage\": \"reencrypt_active\", \"activekey\": \"aescbckey\", \"hashmatch\": true}": {
			Stage: distro.KeySettled, Digest: "b", Unshared: true, Prefix: prefix, Trouble: "RKE2 is at the stage reencrypt_active",
		},
		"start-a a\n{\"stage\": \"start\", \"activekey\": \"XSalsa20-POLY1305 k\", \"hashmatch\": true}": {
			Stage: distro.KeySettled, Digest: "a", Prefix: "k8s:enc:secretbox:v1:k:", OneStep: true,
		},
		"rotate-a a\nconnection refused\n": {
			Stage: distro.KeyRotated, Digest: "a", Prefix: "k8s:enc:aescbc:v1::", Trouble: "RKE2 does not report on its keys: connection refused",
		},
	} {
		got, err := secretsEncrypt{}.ParseStatus("Welcome\n" + keysMark + output)
		assert.NilError(t, err)
		assert.Check(t, cmp.Equal(got, want), output)
	}
	_, err := secretsEncrypt{}.ParseStatus(keysMark + "other-a a\n")
	assert.ErrorContains(t, err, `unknown encryption stage "other"`)
}
