package state

import (
	"encoding/json"
	"io"

	"filippo.io/age"

	"slipway/internal/config"
)

// Storage takes the place of the encrypted state, its lock and the user's identity, for a simulator.
// What it is given is not encrypted.
type Storage interface {
	// Get returns nil if it holds nothing under the name.
	Get(name string) []byte
	// Put replaces what it holds under the name. Nil removes that.
	Put(name string, content []byte) error
	// Identity is the age secret key for other files that hold the cluster's keys, such as backups.
	Identity() string
}

// The names in a Storage.
const (
	StoredRecord = "record"
	storedSeen   = "seen"
)

// OpenIn returns a Store whose state is in the storage. A nil storage leaves it where the file says.
func OpenIn(storage Storage, cfg config.State, clusterName string) *Store {
	s := Open(cfg, clusterName)
	if storage != nil {
		s.storage = storage
		s.identities = identitySource{given: storage.Identity()}
	}
	return s
}

func (s *Store) loadFromStorage(into any) (found bool, _ error) {
	content := s.storage.Get(StoredRecord)
	if content == nil {
		return false, nil
	}
	return true, json.Unmarshal(content, into)
}

func (s *Store) saveToStorage(record any) error {
	content, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return s.storage.Put(StoredRecord, content)
}

func encryptToSelf(w io.Writer, me identity) (io.WriteCloser, error) {
	recipient, _, err := parseRecipient(me.recipient)
	if err != nil {
		return nil, err
	}
	return age.Encrypt(w, recipient)
}
