package openssh

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"slipway/internal/fail"
)

const agentLimit = 10 * time.Second

var defaultKeys = []string{"~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"}

// Keyring finds the keys to log in with. It unlocks each once, however many hosts use it.
type Keyring struct {
	// Passphrase is called for a locked key that the agent does not hold.
	Passphrase func(ctx context.Context, file string) (string, error)

	mu       sync.Mutex
	agents   map[string][]ssh.Signer
	sockets  []net.Conn
	unlocked map[string]unlocking
}

type unlocking struct {
	signer ssh.Signer
	err    error
}

// Only returns the one key, after its certificates. sshd counts every key that is offered against MaxAuthTries.
func (k *Keyring) Only(ctx context.Context, file string, s *Settings) ([]ssh.Signer, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.load(ctx, file, s, true)
}

// Usual returns what ssh would offer: the keys in ssh_config, then the agent's, then the default files.
func (k *Keyring) Usual(ctx context.Context, s *Settings) (signers []ssh.Signer, problem error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	add := func(more []ssh.Signer, err error) {
		if problem == nil && !errors.Is(err, fs.ErrNotExist) {
			problem = err
		}
		for _, signer := range more {
			if !slices.ContainsFunc(signers, func(have ssh.Signer) bool { return sameKey(have.PublicKey(), signer.PublicKey()) }) {
				signers = append(signers, signer)
			}
		}
	}
	for _, file := range s.IdentityFiles {
		add(k.load(ctx, file, s, true))
	}
	if !s.IdentitiesOnly {
		add(k.held(ctx, s.Agent), nil)
	}
	// Nobody is asked to unlock a key that may have nothing to do with this host, while there is another to try.
	for _, ask := range []bool{false, true} {
		for _, file := range defaultKeys {
			if len(s.IdentityFiles) == 0 && (!ask || len(signers) == 0) {
				add(k.load(ctx, expandHome(file), s, ask))
			}
		}
	}
	switch {
	case len(signers) > 0:
		return signers, nil
	case problem != nil:
		return nil, problem
	}
	return nil, fail.Refused.Errorf("there is no key to log in to %s with", s.HostName).
		Then("name one as provider.ssh.key, or load one with ssh-add; a PKCS11Provider works only through the agent")
}

func (k *Keyring) load(ctx context.Context, file string, s *Settings, ask bool) ([]ssh.Signer, error) {
	data, err := readText(file)
	if err != nil {
		return nil, fail.Refused.Errorf("reading the key: %w", err).Then("give the path of a private key that you can read")
	}
	signer, err := ssh.ParsePrivateKey(data)
	if err != nil {
		locked, isLocked := errors.AsType[*ssh.PassphraseMissingError](err)
		public := publicKeyIn(file, file+".pub")
		if isLocked && locked.PublicKey != nil {
			public = locked.PublicKey
		}
		held := k.held(ctx, s.Agent)
		i := slices.IndexFunc(held, func(h ssh.Signer) bool { return public != nil && sameKey(h.PublicKey(), public) })
		switch {
		case i >= 0:
			signer = held[i]
		case !isLocked:
			return nil, fail.Refused.Errorf("%s is not a private key that slipway can read, and the agent does not hold it", file).
				Then("name a private key in OpenSSH or PEM form; load a hardware key with ssh-add")
		case !ask:
			return nil, nil
		default:
			if signer, err = k.unlock(ctx, file, data, public != nil); err != nil {
				return nil, err
			}
		}
	}
	return append(k.certificates(ctx, signer, append([]string{strings.TrimSuffix(file, ".pub") + "-cert.pub"}, s.CertificateFiles...), s.Agent), signer), nil
}

func (k *Keyring) certificates(ctx context.Context, signer ssh.Signer, files []string, socket string) (signers []ssh.Signer) {
	for _, file := range files {
		if certificate, ok := publicKeyIn(file).(*ssh.Certificate); ok {
			if certified, err := ssh.NewCertSigner(certificate, signer); err == nil {
				return []ssh.Signer{certified}
			}
		}
	}
	for _, held := range k.held(ctx, socket) {
		public, _ := ssh.ParsePublicKey(held.PublicKey().Marshal())
		if certificate, ok := public.(*ssh.Certificate); ok && sameKey(certificate.Key, signer.PublicKey()) {
			signers = append(signers, held)
		}
	}
	return signers
}

func publicKeyIn(files ...string) ssh.PublicKey {
	for _, file := range files {
		data, _ := readText(file)
		if key, _, _, _, err := ssh.ParseAuthorizedKey(data); err == nil {
			return key
		}
	}
	return nil
}

// unlock asks for a key's passphrase. Without its public half, the key cannot be found among the agent's.
func (k *Keyring) unlock(ctx context.Context, file string, data []byte, hasPublicHalf bool) (ssh.Signer, error) {
	if done, ok := k.unlocked[file]; ok {
		return done.signer, done.err
	}
	var signer ssh.Signer
	passphrase, err := k.Passphrase(ctx, file)
	if err == nil {
		signer, err = ssh.ParsePrivateKeyWithPassphrase(data, []byte(passphrase))
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if errors.Is(err, x509.IncorrectPasswordError) {
		err = errors.New("the passphrase is wrong")
	}
	if err != nil {
		load := "load it with ssh-add"
		if !hasPublicHalf {
			load = fmt.Sprintf("run `ssh-keygen -y -f %s >%s` and %s", fail.Quote(file), fail.Quote(file+".pub"), load)
		}
		err = fail.Refused.Errorf("the key %s is locked: %w", file, err).
			Then("%s; or, for hosts of your own, put its passphrase in a variable and set provider.ssh.passphrase to {env: NAME}", load)
	}
	if k.unlocked == nil {
		k.unlocked = map[string]unlocking{}
	}
	k.unlocked[file] = unlocking{signer, err}
	return signer, err
}

// held lists an agent's keys. As for ssh, an agent that does not answer has none.
func (k *Keyring) held(ctx context.Context, socket string) []ssh.Signer {
	if signers, asked := k.agents[socket]; asked || socket == "" {
		return signers
	}
	if k.agents == nil {
		k.agents = map[string][]ssh.Signer{}
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil
	}
	k.sockets = append(k.sockets, conn)
	_ = conn.SetDeadline(time.Now().Add(agentLimit))
	k.agents[socket], _ = agent.NewClient(conn).Signers()
	_ = conn.SetDeadline(time.Time{})
	return k.agents[socket]
}

// Close hangs up on the agents. Their keys sign through those sockets, so the next login asks for them again.
func (k *Keyring) Close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, socket := range k.sockets {
		_ = socket.Close()
	}
	k.sockets = nil
	k.agents = nil
}
