package sim

import (
	"sync"

	"filippo.io/age"

	"slipway/internal/state"
)

// backupIdentity opens every simulated backup. It is made once, because a key costs more than most steps.
var backupIdentity = sync.OnceValue(func() string {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		panic(err)
	}
	return identity.String()
})

// storage implements state.Storage. A save takes no time, since slipway holds a mutex over it.
type storage struct{ *run }

func (s storage) Get(name string) (content []byte) {
	s.peek(func() { content = s.world.state[name] })
	return content
}

func (s storage) Put(name string, content []byte) error {
	return s.takeEffect(nil, write("state", "save "+name), func() error {
		s.world.state[name] = content
		return nil
	})
}

func (storage) Identity() string { return backupIdentity() }

// State returns the saved state as JSON, or nil if there is none.
func (w *World) State() []byte { return w.state[state.StoredRecord] }

// LoseState deletes the saved state, and leaves the cluster as it is.
func (w *World) LoseState() {
	w.note("the state is lost")
	clear(w.state)
}
