package kubeobj

import (
	"crypto/rand"
	"strings"
	"time"
)

// Token is a bootstrap token. The API stops taking it when it expires, and then deletes it.
type Token struct {
	ID, Secret string
	Groups     []string
	Expires    time.Time
	// InUserData is set where pods may be able to read it. Node is then the machine that slipway makes with it, if any.
	InUserData bool
	Node       string
	// SingleUse lets the machine that joins with it delete it.
	SingleUse bool
}

// NewToken returns a random token that no cluster knows yet.
func NewToken(groups []string, expires time.Time) Token {
	random := strings.ToLower(rand.Text())
	return Token{ID: random[:6], Secret: random[6:22], Groups: groups, Expires: expires.UTC().Truncate(time.Second)}
}

func (t Token) String() string { return t.ID + "." + t.Secret }

// SecretName is that of the Secret in kube-system that holds the token.
func (t Token) SecretName() string { return "bootstrap-token-" + t.ID }
