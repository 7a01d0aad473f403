package state

import (
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"io"
	"os"
	"strings"
	"sync"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"filippo.io/age/armor"
	"golang.org/x/crypto/ssh"

	"slipway/internal/fail"
)

const passphraseVar = "SLIPWAY_IDENTITY_PASSPHRASE"

var (
	errLocked          = errors.New("is protected by a passphrase")
	errWrongPassphrase = errors.New("does not open with that passphrase")
	errUnusableSSHKey  = errors.New("is an SSH key that age cannot use: it takes Ed25519 and RSA")
)

// Keyring is what all the stores of one run know of the user's identity, so that its passphrase is asked for once.
type Keyring struct {
	// Ask gets the passphrase of the key in a file. It may be nil.
	Ask func(file string) (string, error)

	mu sync.Mutex
	// opened holds the outcome for each locked key, by its text.
	opened  map[string]opening
	created string
}

type opening struct {
	me  []identity
	err error
}

// WithKeyring makes the store use the run's keyring, if there is one, and returns the store.
func (s *Store) WithKeyring(k *Keyring) *Store {
	if k != nil {
		s.identities.keyring = k
	}
	return s
}

// Created returns the path of the identity that this run has made, or "".
func (k *Keyring) Created() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.created
}

func (k *Keyring) noteCreated(path string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.created = path
}

// open unlocks the text of src's key.
func (k *Keyring) open(src identitySource, text string) ([]identity, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.opened == nil {
		k.opened = map[string]opening{}
	}
	result, tried := k.opened[text]
	if !tried {
		result.me, result.err = k.askAndOpen(src, text)
		k.opened[text] = result
	}
	return result.me, result.err
}

func (k *Keyring) askAndOpen(src identitySource, text string) ([]identity, error) {
	passphrase, err := k.passphrase(src)
	if err != nil {
		return nil, fail.Invalid.Errorf("%s %w: %w", src.name(), errLocked, err).
			Then("run the command on a terminal, or set %s; an SSH agent cannot decrypt", passphraseVar)
	}
	var me []identity
	if isSSHKey(text) {
		me, err = openSSHIdentity(text, passphrase)
	} else {
		me, err = openAgeIdentity(text, passphrase)
	}
	switch {
	case errors.Is(err, errWrongPassphrase) && os.Getenv(passphraseVar) != "":
		return nil, fail.Invalid.Errorf("%s %w", src.name(), err).Then("correct %s, or unset it to be asked", passphraseVar)
	case errors.Is(err, errWrongPassphrase):
		return nil, fail.Invalid.Errorf("%s %w", src.name(), err).Then("run the command again, and type the right one")
	case err != nil:
		return nil, fail.Invalid.Errorf("%s %w", src.name(), err).Then(giveIdentity)
	}
	return me, nil
}

func (k *Keyring) passphrase(src identitySource) (string, error) {
	if passphrase := os.Getenv(passphraseVar); passphrase != "" {
		// A secret that comes from a file often ends in a line break.
		return strings.TrimRight(passphrase, "\r\n"), nil
	}
	if k.Ask == nil {
		return "", errors.New("there is no terminal to ask on")
	}
	return k.Ask(src.place())
}

func openSSHIdentity(text, passphrase string) ([]identity, error) {
	if passphrase == "" {
		return nil, errWrongPassphrase
	}
	key, err := ssh.ParseRawPrivateKeyWithPassphrase([]byte(text), []byte(passphrase))
	if errors.Is(err, x509.IncorrectPasswordError) {
		return nil, errWrongPassphrase
	}
	if err != nil {
		return nil, errors.New("is not a valid SSH private key")
	}
	return sshIdentity(key)
}

// sshIdentity takes what package ssh has parsed.
func sshIdentity(key any) ([]identity, error) {
	var decrypter age.Identity
	err := errUnusableSSHKey
	switch key := key.(type) {
	case *ed25519.PrivateKey:
		decrypter, err = agessh.NewEd25519Identity(*key)
	case ed25519.PrivateKey:
		decrypter, err = agessh.NewEd25519Identity(key)
	case *rsa.PrivateKey:
		decrypter, err = agessh.NewRSAIdentity(key)
	}
	if err != nil {
		return nil, errUnusableSSHKey
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return nil, errUnusableSSHKey
	}
	return []identity{{decrypter, sshRecipient(signer.PublicKey())}}, nil
}

// openAgeIdentity reads an identity file that was encrypted with age --passphrase.
func openAgeIdentity(text, passphrase string) ([]identity, error) {
	key, err := age.NewScryptIdentity(passphrase)
	if err != nil {
		return nil, errWrongPassphrase
	}
	var sealed io.Reader = strings.NewReader(text)
	if strings.HasPrefix(text, armor.Header) {
		sealed = armor.NewReader(sealed)
	}
	var plain []byte
	opened, err := age.Decrypt(sealed, key)
	if err == nil {
		plain, err = io.ReadAll(opened)
	}
	if noMatch := new(*age.NoIdentityMatchError); errors.As(err, noMatch) {
		return nil, errWrongPassphrase
	}
	if err != nil {
		return nil, errDamaged
	}
	return parseIdentities(string(plain))
}
