package host

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"slipway/internal/fail"
)

// ErrOtherKey is in the refusal of a host that shows another key than its pin.
var ErrOtherKey = errors.New("not the pinned")

const makeAnew = "run slipway replace for that node; if it joined by itself, make its machine anew from new user data"

// trust decides on a host's key.
type trust struct {
	// types are the types of key to ask for first, since a host has several and shows one.
	types []string
	check func(served ssh.PublicKey) error
}

func (t Target) pinned() (trust, error) {
	pinned, _, _, _, err := ssh.ParseAuthorizedKey([]byte(t.HostKey))
	if err != nil {
		return trust{}, fmt.Errorf("reading the pinned host key: %w", err)
	}
	return trust{types: []string{pinned.Type()}, check: func(served ssh.PublicKey) error {
		if bytes.Equal(served.Marshal(), pinned.Marshal()) {
			return nil
		}
		shown, expected := ssh.FingerprintSHA256(served), ssh.FingerprintSHA256(pinned)
		return fail.Refused.Errorf("the host key is %s, %w %s", shown, ErrOtherKey, expected).
			Then("find out why the key changed; put the old one back, or %s", cmp.Or(t.IfKeyChanged, makeAnew))
	}}, nil
}

// algorithms ends with every plain type, so that a host which lost its key gets a verdict and not a failed negotiation.
func (t trust) algorithms() (names []string) {
	supported := []string{ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSA}
	for _, kind := range slices.Concat(t.types, supported) {
		switch kind {
		case ssh.KeyAlgoRSA:
			names = append(names, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		case ssh.CertAlgoRSAv01:
			names = append(names, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01)
		default:
			names = append(names, kind)
		}
	}
	return names
}

// ServedKey returns the key or certificate that a host shows, preferring the given types. It does not log in,
// so the user can think about the key without holding one of sshd's few places for unfinished logins.
func ServedKey(ctx context.Context, target Target, types []string) (ssh.PublicKey, error) {
	seen, enough := make(chan ssh.PublicKey, 1), errors.New("the key has been seen")
	_, err := connect(ctx, target, trust{types: types, check: func(served ssh.PublicKey) error {
		seen <- served
		return enough
	}})
	if !errors.Is(err, enough) {
		return nil, target.named(err)
	}
	return <-seen, nil
}

// KeyLine writes a key as Target.HostKey takes it.
func KeyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}
