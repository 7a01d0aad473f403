package pki

import (
	"strings"

	"golang.org/x/crypto/ssh"
)

// SSHPublicKey returns the public half of a private SSH key, as in authorized_keys.
func SSHPublicKey(private string) (string, error) {
	signer, err := ssh.ParsePrivateKey([]byte(private))
	if err != nil {
		return "", err
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey()))), nil
}

// IsSSHPublicKey reports whether the text is one line as in authorized_keys.
func IsSSHPublicKey(line string) bool {
	_, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	return err == nil && !strings.ContainsAny(line, "\r\n")
}
