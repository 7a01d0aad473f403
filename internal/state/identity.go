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
	"filippo.io/age/armor"
	"golang.org/x/crypto/ssh"

	"slipway/internal/atomicfile"
	"slipway/internal/fail"
)

const (
	identityVar  = "SLIPWAY_IDENTITY"
	giveIdentity = "set " + identityVar + " to an age secret key, " +
		"or to the path of an age identity file or an Ed25519 or RSA SSH private key"
	byteOrderMark = "\ufeff"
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
	keyring     *Keyring
}

func identityFromEnv() identitySource {
	src := identitySource{given: strings.TrimSpace(os.Getenv(identityVar)), keyring: new(Keyring)}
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

// place is the key's file, or the variable if that holds the key itself. Show it only once the key has been read.
func (src identitySource) place() string {
	if looksPrivate(src.given) {
		return identityVar
	}
	return cmp.Or(src.given, src.defaultPath)
}

// read returns the text of the key. Only the default identity may be absent.
func (src identitySource) read() (text string, found bool, _ error) {
	if looksPrivate(src.given) {
		return strings.TrimPrefix(src.given, byteOrderMark), true, nil
	}
	data, err := os.ReadFile(src.place())
	if src.given == "" && errors.Is(err, fs.ErrNotExist) {
		return "", false, nil
	}
	if err != nil {
		// Unwrapping drops the path.
		return "", false, fail.Invalid.Errorf("reading %s: %w", src.name(), errors.Unwrap(err)).Then(giveIdentity)
	}
	return strings.TrimPrefix(string(data), byteOrderMark), true, nil
}

// load returns no identities if none is given and the default one has not been made yet.
func (src identitySource) load() ([]identity, error) {
	text, found, err := src.read()
	if !found {
		return nil, err
	}
	me, err := parseIdentities(text)
	if errors.Is(err, errLocked) {
		return src.keyring.open(src, text)
	}
	if err != nil {
		return nil, fail.Invalid.Errorf("%s %w", src.name(), err).Then(giveIdentity)
	}
	return me, nil
}

// create makes the default identity. When two runs race, both end up with the winner's.
func (src identitySource) create() ([]identity, error) {
	if src.defaultPath == "" {
		return nil, fail.Invalid.Errorf("cannot make an identity: %s", src.absence()).
			Then("run `slipway identity --out FILE`, and set %s to that path", identityVar)
	}
	_, err := writeIdentity(src.defaultPath)
	if err == nil {
		src.keyring.noteCreated(src.defaultPath)
	}
	me, loadErr := src.load()
	if len(me) == 0 {
		return nil, fail.Failed.Errorf("creating %s: %w", src.name(), errors.Join(err, loadErr)).
			Then("run `slipway identity --out FILE`, and set %s to that path", identityVar)
	}
	return me, nil
}

// writeIdentity makes a key in a new file, and returns its public half.
func writeIdentity(path string) (string, error) {
	key, err := age.GenerateX25519Identity()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	content := fmt.Sprintf("# This key decrypts slipway's state. Back it up.\n# public key: %s\n%s\n", key.Recipient(), key)
	return key.Recipient().String(), atomicfile.Create(path, []byte(content))
}

func looksPrivate(text string) bool {
	return strings.Contains(text, "AGE-SECRET-KEY-") || strings.Contains(text, armor.Header) || isSSHKey(text)
}

func isSSHKey(text string) bool { return strings.Contains(text, "PRIVATE KEY-----") }

// parseIdentities drops the parsers' own messages, which can quote parts of a key.
func parseIdentities(text string) ([]identity, error) {
	if isSSHKey(text) {
		return parseSSHIdentity([]byte(text))
	}
	if strings.HasPrefix(text, "age-encryption.org/") || strings.HasPrefix(text, armor.Header) {
		return nil, errLocked
	}
	if _, _, err := parseRecipient(text); err == nil {
		return nil, errors.New("is a public key, and not the private one")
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
	key, err := ssh.ParseRawPrivateKey(pem)
	if missing := new(*ssh.PassphraseMissingError); errors.As(err, missing) {
		return nil, errLocked
	}
	if err != nil {
		return nil, errors.New("is not a valid SSH private key")
	}
	return sshIdentity(key)
}
