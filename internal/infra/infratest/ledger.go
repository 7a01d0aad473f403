package infratest

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"slipway/internal/infra"
)

// Ledger keeps the record in memory as JSON, so that it holds only what the real state would.
type Ledger struct {
	mu     sync.Mutex
	saved  []byte
	frozen bool
}

// Read implements infra.Ledger.
func (l *Ledger) Read() infra.Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.decode()
}

func (l *Ledger) decode() infra.Record {
	record := infra.Record{Machines: map[string]infra.Identity{}, Bastions: map[string]string{}}
	if l.saved != nil {
		if err := json.Unmarshal(l.saved, &record); err != nil {
			panic(err)
		}
	}
	return record
}

// Write implements infra.Ledger.
func (l *Ledger) Write(_ context.Context, change func(*infra.Record)) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.frozen {
		return errors.New("the process was killed")
	}
	record := l.decode()
	change(&record)
	l.saved, err = json.Marshal(record)
	return err
}

// Text is the record as it was saved, or "" if it never was.
func (l *Ledger) Text() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(l.saved)
}

func (l *Ledger) freeze(frozen bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.frozen = frozen
}
