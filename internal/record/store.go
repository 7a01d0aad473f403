package record

import (
	"context"
	"crypto/rand"
	"strings"
	"sync/atomic"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/failpoint"
	"slipway/internal/infra"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/state"
	"slipway/internal/wait"
)

// reloadLimit bounds a second reading of the state.
const reloadLimit = 10 * time.Second

// Store shares the state between parallel steps. An update replaces the maps that it may touch,
// so what Read has returned never changes.
type Store struct {
	// File is where the state is kept.
	File *state.Store
	// Run is the ID under which this command's saves are counted.
	Run string

	// locked is set if this command holds the state's lock.
	locked bool
	exists bool
	state  atomic.Pointer[State]

	saving wait.Mutex
	// pending is a change that goes with the next update.
	pending atomic.Pointer[func(*State)]
}

// NewStore returns a store that holds an empty state. locked says whether the caller holds the file's lock.
func NewStore(file *state.Store, locked bool) *Store {
	store := &Store{File: file, Run: newRunID(), locked: locked, saving: wait.NewMutex()}
	store.state.Store(&State{})
	return store
}

// Load reads the saved state, if there is one.
func (s *Store) Load(ctx context.Context) (err error) {
	var loaded State
	s.exists, err = s.File.Load(ctx, &loaded)
	s.state.Store(&loaded)
	return err
}

// Begin gives a cluster that has no state its identity, in memory. The first step of its first apply saves that.
func (s *Store) Begin(provider string, versions artifact.Versions) error {
	loginKey, err := pki.NewSSHKey()
	s.state.Store(&State{UID: strings.ToLower(rand.Text()), LoginKey: loginKey, Provider: provider, Versions: versions})
	return err
}

// Exists reports whether the command began with a state: one that was loaded, or one that Inherit has set.
func (s *Store) Exists() bool { return s.exists }

// Location says where the state is, or would be.
func (s *Store) Location() string { return s.File.Location() }

// Read returns the state as it is now. The caller must not change it.
func (s *Store) Read() *State { return s.state.Load() }

// Seed changes the state in memory, before any step runs. The first step that saves the state saves this too.
func (s *Store) Seed(change func(*State)) {
	next := s.Read().Clone()
	change(next)
	s.state.Store(next)
}

// Inherit is Seed for a cluster that has no state, and takes over that of a backup.
func (s *Store) Inherit(inherited *State) {
	s.state.Store(inherited)
	s.exists = true
}

// Update saves a change as a new revision. Readers see it only once it is saved, so nothing is used that a kill could lose.
func (s *Store) Update(ctx context.Context, change func(*State)) error {
	return s.Annotate(ctx, func(next *State) {
		if pending := s.pending.Swap(nil); pending != nil {
			(*pending)(next)
		}
		change(next)
		next.advance(s.Run)
	})
}

// WithNextUpdate adds a change to the next Update, if there is one.
func (s *Store) WithNextUpdate(change func(*State)) { s.pending.Store(&change) }

// Annotate saves a change under the same revision. It is for what the control planes' copies lack,
// which must not make this state seem newer than they are.
func (s *Store) Annotate(ctx context.Context, change func(*State)) error {
	failpoint.Reach(ctx, failpoint.Unsaved)
	// What a step has done is recorded even if the run is being cancelled.
	return s.saving.Do(context.WithoutCancel(ctx), func() error {
		next := s.Read().Clone()
		change(next)
		if err := s.File.Save(ctx, next); err != nil {
			return err
		}
		s.state.Store(next)
		return nil
	})
}

// Latest reads the state again for a command that takes no lock, because a run on this very state can overtake it.
// If the command holds the lock, or the state cannot be read again, it is Read.
func (s *Store) Latest() *State {
	if s.locked {
		return s.Read()
	}
	ctx, cancel := context.WithTimeout(context.Background(), reloadLimit)
	defer cancel()
	var latest State
	if found, err := s.File.Load(ctx, &latest); err != nil || !found {
		return s.Read()
	}
	return &latest
}

// Infra returns the provider's part of the store.
func (s *Store) Infra() infra.Store { return infraStore{s} }

type infraStore struct{ store *Store }

func (s infraStore) Read() infra.Record { return s.store.Read().Infra }

func (s infraStore) Write(ctx context.Context, change func(*infra.Record)) error {
	return s.store.Update(ctx, func(next *State) { change(&next.Infra) })
}

// PendingChanges describes those to where the state is kept, and to who can read it. Commit makes them.
func (s *Store) PendingChanges() (changes []plan.Change) {
	if to, pending := s.File.PendingMove(); pending {
		// The file's path is left out, since it differs from one checkout to the next.
		changes = append(changes, plan.Change{Action: plan.Update, Subject: "state", Detail: "move it to " + to + ", and delete the file"})
	}
	readers := s.File.ReaderChanges()
	for _, reader := range readers.Added {
		changes = append(changes, plan.Change{Action: plan.Create, Subject: "recipient " + reader.Key, Detail: reader.Name})
	}
	for _, reader := range readers.Removed {
		changes = append(changes, plan.Change{Action: plan.Delete, Subject: "recipient " + reader.Key, Detail: reader.Name})
	}
	return changes
}

// Commit is Update, after making the PendingChanges.
func (s *Store) Commit(ctx context.Context, change func(*State)) error {
	if err := s.File.Move(ctx); err != nil {
		return err
	}
	s.File.Readmit()
	return s.Update(ctx, change)
}
