package rke2

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"slipway/internal/distro"
	"slipway/internal/host"
)

// secretsEncrypt implements distro.Encryption with the command of that name.
type secretsEncrypt struct{}

// keysMark starts the status script's own output, after any chatter from the login.
const keysMark = "slipway-keys "

// Status prints the saved stage with the digest that the keys had then, their digest now, and the running server's report.
func (secretsEncrypt) Status(n *distro.Node) host.Cmd {
	return host.Script("rke2 secrets-encrypt status", `saved=$(cat -- "$2/encryption-state.json")
digest=$(sha256sum <"$2/encryption-config.json")
echo "$3$saved ${digest%% *}"
timeout 30 "$1" secrets-encrypt status --output json 2>&1 || :`, binary(n), dataDir+"/server/cred", keysMark)
}

var keyStages = map[string]distro.KeyStage{
	"start": distro.KeySettled, "prepare": distro.KeyPrepared, "rotate": distro.KeyRotated, "reencrypt_finished": distro.KeySettled,
}

type encryptionReport struct {
	Stage     string `json:"stage"`
	ActiveKey string `json:"activekey"`
	HashMatch bool   `json:"hashmatch"`
	HashError string `json:"hasherror"`
}

func (secretsEncrypt) ParseStatus(output string) (distro.KeyStatus, error) {
	_, output, _ = strings.Cut(output, keysMark)
	line, said, _ := strings.Cut(output, "\n")
	saved, digest, _ := strings.Cut(line, " ")
	stage, savedDigest, _ := strings.Cut(saved, "-")
	status := distro.KeyStatus{Stage: keyStages[stage], Digest: digest, Unshared: digest != savedDigest}
	if status.Stage == "" {
		return status, fmt.Errorf("RKE2 has saved the unknown encryption stage %q", stage)
	}

	// Warnings may come before the JSON.
	_, fields, _ := strings.Cut("\n"+said, "\n{")
	var report encryptionReport
	answered := json.NewDecoder(strings.NewReader("{"+fields)).Decode(&report) == nil
	switch {
	case !answered:
		status.Trouble = "RKE2 does not report on its keys: " + strings.TrimSpace(said)
	case report.Stage != stage:
		status.Trouble = "RKE2 is at the stage " + report.Stage
	case !report.HashMatch:
		status.Trouble = cmp.Or(report.HashError, "the servers' keys differ")
	}
	// Older releases know only AES-CBC, and give the key's name alone.
	name, secretbox := strings.CutPrefix(report.ActiveKey, "XSalsa20-POLY1305 ")
	provider := "aescbc"
	if secretbox {
		provider, status.OneStep = "secretbox", true
	}
	status.Prefix = "k8s:enc:" + provider + ":v1:" + strings.TrimPrefix(name, "AES-CBC ") + ":"
	return status, nil
}

// Advance relies on the stages having the names of RKE2's commands.
func (secretsEncrypt) Advance(n *distro.Node, to distro.KeyStage) host.Cmd {
	return host.Command(binary(n), "secrets-encrypt", string(to))
}

// Share adds a key, which makes RKE2 save them all to its datastore. An interrupted rotate-keys has not done that.
func (secretsEncrypt) Share(n *distro.Node) host.Cmd {
	return host.Command(binary(n), "secrets-encrypt", "prepare", "--force")
}

// RotateAtOnce allows for the command giving up after a minute or so, while the server goes on.
func (secretsEncrypt) RotateAtOnce(n *distro.Node) host.Cmd {
	return host.Script("rke2 secrets-encrypt rotate-keys",
		`"$1" secrets-encrypt rotate-keys >&2 || "$1" secrets-encrypt status | grep -q 'Stage: reencrypt_active'`, binary(n))
}

func (secretsEncrypt) FailureReason() string { return "SecretsUpdateError" }
