package state

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"filippo.io/age/armor"
	"gotest.tools/v3/assert"

	"slipway/internal/fail"
)

// lockedAgePerson has an identity file that age --passphrase --armor has encrypted.
func lockedAgePerson(t *testing.T, passphrase string) person {
	p := agePerson(t)
	recipient, err := age.NewScryptRecipient(passphrase)
	assert.NilError(t, err)
	recipient.SetWorkFactor(2)
	var sealed bytes.Buffer
	armored := armor.NewWriter(&sealed)
	w, err := age.Encrypt(armored, recipient)
	assert.NilError(t, err)
	_, err = io.WriteString(w, p.private)
	assert.NilError(t, errors.Join(err, w.Close(), armored.Close()))
	return person{file(t, sealed.String()), p.public}
}

func TestAPassphraseIsAskedForOnce(t *testing.T) {
	for _, ann := range []person{sshPerson(t, "open sesame"), lockedAgePerson(t, "open sesame")} {
		_, cfg := sandbox(t)
		var asked []string
		keyring := &Keyring{Ask: func(file string) (string, error) {
			asked = append(asked, file)
			return "open sesame", nil
		}}
		s := ann.open(t, cfg).WithKeyring(keyring)
		save(t, s, "x")
		save(t, s, "y")
		assert.Equal(t, load(t, ann.open(t, cfg).WithKeyring(keyring)), "y")
		assert.DeepEqual(t, asked, []string{ann.private})
		assert.Equal(t, keyring.Created(), "")
	}
}

func TestAPassphraseWithoutATerminal(t *testing.T) {
	for _, ann := range []person{sshPerson(t, "open sesame"), lockedAgePerson(t, "open sesame")} {
		_, cfg := sandbox(t)
		save(t, agePerson(t).open(t, cfg, ann.public), "x")

		t.Setenv(passphraseVar, "")
		assert.ErrorContains(t, loadError(t, ann.open(t, cfg)), "or set "+passphraseVar)

		t.Setenv(passphraseVar, "open barley")
		err := loadError(t, ann.open(t, cfg))
		assert.ErrorContains(t, err, "does not open with that passphrase")
		assert.Equal(t, fail.KindOf(err), fail.Invalid)
		assert.Assert(t, !strings.Contains(err.Error(), "barley"))

		t.Setenv(passphraseVar, "open sesame\r\n")
		assert.Equal(t, load(t, person{private: read(t, ann.private)}.open(t, cfg)), "x")
	}
}

func TestThePublicHalfOfALockedSSHKeyNeedsNoPassphrase(t *testing.T) {
	sandbox(t)
	ann := sshPerson(t, "open sesame")
	t.Setenv(identityVar, ann.private)
	own, err := OwnIdentity(new(Keyring))
	assert.NilError(t, err)
	assert.Equal(t, own, PublicIdentity{PublicKey: ann.public, Place: ann.private})
}

func TestANewIdentityOverwritesNothing(t *testing.T) {
	home, cfg := sandbox(t)
	path := filepath.Join(home, "keys", "ci")
	made, err := NewIdentity(path)
	assert.NilError(t, err)
	_, err = NewIdentity(path)
	assert.Equal(t, fail.KindOf(err), fail.Refused)

	info, err := os.Stat(path)
	assert.NilError(t, err)
	assert.Equal(t, info.Mode().Perm(), os.FileMode(0o600))
	save(t, agePerson(t).open(t, cfg, made.PublicKey), "x")
	assert.Equal(t, load(t, person{private: path}.open(t, cfg)), "x")
}
