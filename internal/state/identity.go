package state

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/crypto/ssh"

	"slipway/internal/atomicfile"
	"slipway/internal/fail"
)

const (
	identityVar  = "SLIPWAY_IDENTITY"
	giveIdentity = "set " + identityVar + " to an age secret key, " +
		"or to the path of an age identity file or an SSH private key without a passphrase"
)

// identity is a private key together with its public key.
type identity struct {
	age.Identity
	recipient string
}

// identitySource says where the user's private keys are.
type identitySource struct {
	// given is the variable's value. It is never printed: what fails as a path may be a mangled key.
	given string
	// defaultPath is empty for a user who has no configuration folder.
	defaultPath string
}

func identityFromEnv() identitySource {
	src := identitySource{given: strings.TrimSpace(os.Getenv(identityVar))}
	if dir, err := os.UserConfigDir(); err == nil {
		src.defaultPath = filepath.Join(dir, "slipway", "identity")
	}
	return src
}

func (src identitySource) name() string {
	if src.given != "" {
		return "the identity given by " + identityVar
	}
	return "the identity in " + src.defaultPath
}

func (src identitySource) absence() string {
	if src.defaultPath == "" {
		return identityVar + " is not set, and there is no home folder to hold an identity"
	}
	return identityVar + " is not set, and there is no identity in " + src.defaultPath
}

// load returns no identities if none is given and the default one has not been made yet.
func (src identitySource) load() ([]identity, error) {
	text := src.given
	if !looksPrivate(text) {
		data, err := os.ReadFile(cmp.Or(src.given, src.defaultPath))
		if src.given == "" && errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		if err != nil {
			// Unwrapping drops the path.
			return nil, fail.Invalid.Errorf("reading %s: %w", src.name(), errors.Unwrap(err)).Then(giveIdentity)
		}
		text = string(data)
	}
	me, err := parseIdentities(text)
	if err != nil {
		return nil, fail.Invalid.Errorf("%s %w", src.name(), err).Then(giveIdentity)
	}
	return me, nil
}

// create makes the default identity. When two runs race, both end up with the winner's.
func (src identitySource) create() ([]identity, error) {
	if src.defaultPath == "" {
		return nil, fail.Invalid.Errorf("cannot encrypt the state: %s", src.absence()).Then(giveIdentity)
	}
	key, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, err
	}
	content := fmt.Sprintf("# This key decrypts slipway's state. Back it up.\n# public key: %s\n%s\n", key.Recipient(), key)
	if err = os.MkdirAll(filepath.Dir(src.defaultPath), 0o700); err == nil {
		err = atomicfile.Create(src.defaultPath, []byte(content))
	}
	me, loadErr := src.load()
	if len(me) == 0 {
		return nil, fail.Failed.Errorf("creating %s: %w", src.name(), errors.Join(err, loadErr)).Then(giveIdentity)
	}
	return me, nil
}

func looksPrivate(text string) bool {
	return strings.Contains(text, "AGE-SECRET-KEY-") || strings.Contains(text, "PRIVATE KEY-----")
}

// parseIdentities drops the parsers' own messages, which can quote parts of a key.
func parseIdentities(text string) ([]identity, error) {
	text = strings.TrimPrefix(text, "\ufeff")
	if strings.Contains(text, "PRIVATE KEY-----") {
		return parseSSHIdentity([]byte(text))
	}
	if strings.HasPrefix(text, "age-encryption.org/") || strings.HasPrefix(text, "-----BEGIN AGE ENCRYPTED") {
		return nil, errors.New("is protected by a passphrase")
	}
	parsed, err := age.ParseIdentities(strings.NewReader(text))
	if err != nil {
		return nil, errors.New("is not an age secret key or an SSH private key")
	}
	var me []identity
	for _, id := range parsed {
		if key, ok := id.(*age.X25519Identity); ok {
			me = append(me, identity{key, key.Recipient().String()})
		}
	}
	if len(me) == 0 {
		return nil, errors.New("is a post-quantum key, which age cannot combine with teammates' keys")
	}
	return me, nil
}

func parseSSHIdentity(pem []byte) ([]identity, error) {
	signer, err := ssh.ParsePrivateKey(pem)
	if missing := new(*ssh.PassphraseMissingError); errors.As(err, missing) {
		return nil, errors.New("is protected by a passphrase")
	}
	if err != nil {
		return nil, errors.New("is not a valid SSH private key")
	}
	key, err := agessh.ParseIdentity(pem)
	if err != nil {
		return nil, errors.New("is an SSH key that age cannot use: it takes Ed25519 and RSA")
	}
	return []identity{{key, sshRecipient(signer.PublicKey())}}, nil
}
