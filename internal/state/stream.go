package state

import (
	"context"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"

	"slipway/internal/fail"
)

// Encrypt starts another file that the state's readers can read. The state must exist.
func (s *Store) Encrypt(w io.Writer) (io.WriteCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	me, err := s.identities.load()
	if err != nil {
		return nil, err
	}
	if s.storage != nil {
		return encryptToSelf(w, me[0])
	}
	stored, err := s.read(context.Background(), me)
	if err != nil {
		return nil, err
	}
	if stored == nil {
		return nil, fmt.Errorf("%s does not exist", s.home.location())
	}
	if stored.Recipients, err = stored.nextReaders(s.cfg, me, false); err != nil {
		return nil, err
	}
	return stored.encrypt(w)
}

// Decrypt opens what Encrypt wrote. It needs the user's identity, and no state.
func (s *Store) Decrypt(r io.Reader, path string) (io.Reader, error) {
	const next = "set " + identityVar + " to an identity that could read the cluster's state when the file was written"
	me, err := s.identities.load()
	if err != nil {
		return nil, err
	}
	if len(me) == 0 {
		return nil, fail.Refused.Errorf("cannot decrypt %s: %s", path, s.identities.absence()).Then(next)
	}
	plain, err := age.Decrypt(r, ageIdentities(me)...)
	if noMatch := new(*age.NoIdentityMatchError); errors.As(err, noMatch) {
		return nil, fail.Refused.Errorf("cannot decrypt %s: it is not encrypted to %s (public key %s)", path,
			s.identities.name(), me[0].recipient).
			Then(next)
	}
	if err != nil {
		return nil, errors.New("it has no valid age header")
	}
	return plain, nil
}
