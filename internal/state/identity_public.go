package state

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/crypto/ssh"

	"slipway/internal/fail"
)

// PublicIdentity is what may be shown of an identity.
type PublicIdentity struct {
	// PublicKey is the entry for state.recipients.
	PublicKey string `json:"publicKey"`
	// Place is the identity's file, or the name of the variable that holds the key itself.
	Place   string `json:"place"`
	Created bool   `json:"created"`
}

// IdentityPlace says where the user's identity is, or will be made.
func IdentityPlace() string { return identityFromEnv().place() }

// OwnIdentity returns the user's identity, and makes the default one if there is none.
func OwnIdentity(keyring *Keyring) (PublicIdentity, error) {
	src := identityFromEnv()
	src.keyring = keyring
	text, _, err := src.read()
	if err != nil {
		return PublicIdentity{}, err
	}
	// OpenSSH keeps the public half of a locked key in the clear.
	_, err = ssh.ParseRawPrivateKey([]byte(text))
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok && locked.PublicKey != nil {
		_, key, err := parseRecipient(sshRecipient(locked.PublicKey))
		if err != nil {
			return PublicIdentity{}, fail.Invalid.Errorf("%s %w", src.name(), err).Then(giveIdentity)
		}
		return PublicIdentity{PublicKey: key, Place: src.place()}, nil
	}
	me, err := src.load()
	if err == nil && len(me) == 0 {
		me, err = src.create()
	}
	if err != nil {
		return PublicIdentity{}, err
	}
	return PublicIdentity{PublicKey: me[0].recipient, Place: src.place(), Created: keyring.Created() != ""}, nil
}

// NewIdentity writes another identity, such as one for CI, to a file that does not exist yet.
func NewIdentity(path string) (PublicIdentity, error) {
	if _, err := os.Lstat(path); err == nil {
		return PublicIdentity{}, fail.Refused.Errorf("%s already exists", path).
			Then("name another file; to print an identity's public key, set %s to its path and leave out --out", identityVar)
	}
	key, err := writeIdentity(path)
	if err != nil {
		return PublicIdentity{}, fmt.Errorf("writing %s: %w", path, err)
	}
	return PublicIdentity{PublicKey: key, Place: path, Created: true}, nil
}
