package cluster

import (
	"context"
	"sync"

	"slipway/internal/infra"
)

// rememberingUser asks each question once, for a command that connects to the hosts several times.
type rememberingUser struct {
	infra.User
	// trusted holds the accepted host keys, and passwords the answers by their questions.
	trusted, passwords sync.Map
}

func (u *rememberingUser) TrustHostKey(ctx context.Context, host, fingerprint string) error {
	key := [2]string{host, fingerprint}
	if _, accepted := u.trusted.Load(key); accepted {
		return nil
	}
	err := u.User.TrustHostKey(ctx, host, fingerprint)
	if err == nil {
		u.trusted.Store(key, true)
	}
	return err
}

func (u *rememberingUser) Password(ctx context.Context, question string) (string, error) {
	if answer, given := u.passwords.Load(question); given {
		return answer.(string), nil
	}
	answer, err := u.User.Password(ctx, question)
	if err == nil {
		u.passwords.Store(question, answer)
	}
	return answer, err
}
