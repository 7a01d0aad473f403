package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"filippo.io/age"

	"slipway/internal/fail"
)

const formatVersion = 1

const findIdentity = "set " + identityVar + " to an identity that can read it; or run `slipway identity`, " +
	"and have a teammate add the key that it prints to state.recipients and apply"

var errDamaged = errors.New("is truncated or corrupt")

// envelope is the plaintext of the state file.
type envelope struct {
	Version int `json:"version"`
	// Owner is the creator's public key, kept so that a teammate's save does not lock the creator out.
	Owner string `json:"owner"`
	// OwnerReleased is set once the creator's key has been listed or removed. From then on the file alone decides who reads,
	// and Owner is the last saver, since earlier releases need one.
	OwnerReleased bool `json:"ownerReleased,omitempty"`
	// Names says whose each key is, as far as that is known.
	Names map[string]string `json:"names,omitempty"`
	// Removed lists the keys that have been taken away, which no save brings back unless a plan has shown it.
	Removed []string `json:"removed,omitempty"`
	// Recipients is every key that the file is encrypted to. The age header does not reveal them.
	Recipients []string        `json:"recipients"`
	Record     json.RawMessage `json:"record"`
}

func (e *envelope) encrypt(w io.Writer) (io.WriteCloser, error) {
	var recipients []age.Recipient
	for _, key := range e.Recipients {
		recipient, _, err := parseRecipient(key)
		if err != nil {
			return nil, err
		}
		recipients = append(recipients, recipient)
	}
	return age.Encrypt(w, recipients...)
}

func (e *envelope) seal() ([]byte, error) {
	var sealed bytes.Buffer
	w, err := e.encrypt(&sealed)
	if err != nil {
		return nil, err
	}
	err = errors.Join(json.NewEncoder(w).Encode(e), w.Close())
	return sealed.Bytes(), err
}

func ageIdentities(me []identity) (identities []age.Identity) {
	for _, id := range me {
		identities = append(identities, id.Identity)
	}
	return identities
}

func unseal(sealed []byte, me []identity, path, identityName string) (*envelope, error) {
	r, err := age.Decrypt(bytes.NewReader(sealed), ageIdentities(me)...)
	if noMatch := new(*age.NoIdentityMatchError); errors.As(err, noMatch) {
		return nil, fail.Failed.
			Errorf("cannot decrypt %s: it is not encrypted to %s (public key %s)", path, identityName, me[0].recipient).
			Then(findIdentity)
	}
	if err != nil {
		// age quotes the line it could not parse, and a state that was decrypted in place is full of keys.
		return nil, damaged(path, errors.New("it has no valid age header"))
	}
	plain, err := io.ReadAll(r)
	if err != nil {
		return nil, damaged(path, err)
	}
	return decode(plain, path)
}

func decode(plain []byte, path string) (*envelope, error) {
	var e envelope
	err := json.Unmarshal(plain, &e)
	switch {
	case e.Version > formatVersion: // Before err: a later format's other fields may have other types.
		return nil, fail.Refused.
			Errorf("%s has format version %d, and this slipway reads only up to %d", path, e.Version, formatVersion).
			Then("upgrade slipway")
	case err != nil:
		return nil, damaged(path, err)
	case e.Version < 1 || e.Owner == "" || len(e.Record) == 0:
		return nil, damaged(path, errors.New("it does not hold a slipway state"))
	}
	return &e, nil
}

func damaged(path string, err error) error {
	return fail.Failed.Errorf("%s %w: %w", path, errDamaged, err).
		Then("put back a good copy, or move it away and run slipway recover; do not delete it, since it holds the cluster's keys")
}
