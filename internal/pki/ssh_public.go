package pki

import (
	"strings"

	"golang.org/x/crypto/ssh"
)

// IsSSHPublicKey reports whether the text is one line as in authorized_keys.
func IsSSHPublicKey(line string) bool {
	_, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	return err == nil && !strings.ContainsAny(line, "\r\n")
}
