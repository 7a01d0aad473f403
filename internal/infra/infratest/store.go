package infratest

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"slipway/internal/infra"
)

// Store keeps the record in memory as JSON, so that it holds only what the real state would.
type Store struct {
	mu     sync.Mutex
	saved  []byte
	frozen bool
}

// Read implements infra.Store.
func (s *Store) Read() infra.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.decode()
}

func (s *Store) decode() infra.Record {
	record := infra.Record{Machines: map[string]infra.Identity{}, Bastions: map[string]string{}}
	if s.saved != nil {
		if err := json.Unmarshal(s.saved, &record); err != nil {
			panic(err)
		}
	}
	return record
}

// Write implements infra.Store.
func (s *Store) Write(_ context.Context, change func(*infra.Record)) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.frozen {
		return errors.New("the process was killed")
	}
	record := s.decode()
	change(&record)
	s.saved, err = json.Marshal(record)
	return err
}

// Text is the record as it was saved, or "" if it never was.
func (s *Store) Text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.saved)
}

func (s *Store) freeze(frozen bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.frozen = frozen
}
