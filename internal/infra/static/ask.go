package static

import (
	"context"
	"errors"
	"strings"
	"sync"

	"slipway/internal/config"
	"slipway/internal/fail"
)

// answers puts each question to the user once, however many hosts raise it.
type answers struct {
	mu    sync.Mutex
	given map[string]answer
}

type answer struct {
	text string
	err  error
}

func (a *answers) once(ctx context.Context, question string, ask func() (string, error)) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	got, asked := a.given[question]
	if !asked {
		got.text, got.err = ask()
	}
	if a.given == nil {
		a.given = map[string]answer{}
	}
	if ctx.Err() == nil {
		a.given[question] = got
	}
	return got.text, got.err
}

func (p *Provider) passphrase(ctx context.Context, file string) (string, error) {
	return p.secret(ctx, p.file.Passphrase, "Passphrase for "+file+":")
}

func (p *Provider) sudoPassword(ctx context.Context, user string) (string, error) {
	password, err := p.secret(ctx, p.file.SudoPassword, "Password for sudo as "+user+":")
	if err != nil && !fail.HasNext(err) && ctx.Err() == nil {
		return "", fail.Refused.Errorf("sudo wants a password from %s: %w", user, err).
			Then("put it in a variable and set provider.ssh.sudoPassword to {env: NAME}, or give that user NOPASSWD in sudoers")
	}
	return password, err
}

// secret returns one line, without what editors put around it.
func (p *Provider) secret(ctx context.Context, configured *config.Secret, question string) (string, error) {
	if configured == nil {
		return p.answers.once(ctx, question, func() (string, error) { return p.User.Password(ctx, question) })
	}
	value, err := configured.Read()
	line := config.Line(string(value))
	if strings.ContainsAny(line, "\r\n\x00") {
		return "", errors.New("the secret is not a single line")
	}
	return line, err
}
