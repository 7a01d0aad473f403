package ops

import (
	"golang.org/x/crypto/ssh"

	"slipway/internal/host"
)

// PublicKey returns the public half of one of slipway's SSH login keys, as in authorized_keys.
func PublicKey(private string) (string, error) {
	signer, err := ssh.ParsePrivateKey([]byte(private))
	if err != nil {
		return "", err
	}
	return host.KeyLine(signer.PublicKey()), nil
}
