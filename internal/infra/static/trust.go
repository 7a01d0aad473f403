package static

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/crypto/ssh"

	"slipway/internal/host"
	"slipway/internal/openssh"
)

var ifKeyChanged = map[role]string{
	node:      "put the new one in the file as this host's hostKey",
	bastion:   "put the new one in the file as provider.ssh.bastion.hostKey",
	proxyJump: "put the new one in known_hosts in place of the old",
}

// trustedKey returns the host key that the endpoint must show, or "" until its first dial has settled that.
func (e *endpoint) trustedKey() string {
	if key := e.trusted.Load(); key != nil {
		return *key
	}
	return ""
}

// serves reports whether the endpoint can be used for a host that must show that key, which is "" if any may be trusted.
func (e *endpoint) serves(key string) bool {
	expected := cmp.Or(e.fileKey, e.pinned)
	if key == "" {
		// A pin that the host has not shown may be that of an earlier machine at its address.
		return expected == "" || e.verified.Load()
	}
	return key == expected || key == e.trustedKey()
}

// hostKey returns the one key that the endpoint may show during this run.
func (e *endpoint) hostKey(ctx context.Context, r *route, target host.Target) (string, error) {
	if trusted := e.trustedKey(); trusted != "" {
		return trusted, nil
	}
	known, err := r.Known()
	if err != nil {
		return "", err
	}
	pinned := e.pinned
	if e.role != node {
		pinned = e.p.Store.Read().Bastions[r.KnownAs()]
	}
	// Writing a key in the file is the one way to replace a pin. A ProxyJump has no place there, so known_hosts serves.
	key := parseKey(cmp.Or(e.fileKey, r.bastionKey, pinned))
	if key == nil || e.role == proxyJump && known.Contradicts(key) {
		key, err = e.firstContact(ctx, r, known, target)
	} else {
		err = known.RefuseRevoked(key)
	}
	if err != nil {
		return "", err
	}
	line := host.KeyLine(key)
	e.trusted.Store(&line)
	return line, nil
}

// firstContact asks the host for its key, and returns it if known_hosts has it or the user accepts it.
func (e *endpoint) firstContact(ctx context.Context, r *route, known *openssh.Known, target host.Target) (ssh.PublicKey, error) {
	served, err := host.ServedKey(ctx, target, known.Types())
	if err != nil {
		return nil, err
	}
	key := openssh.Plain(served)
	listed, err := known.Verify(served)
	if listed || err != nil {
		return key, err
	}
	name := r.KnownAs()
	print := fingerprint(host.KeyLine(key))
	_, err = e.p.answers.once(ctx, name+" "+print, func() (string, error) { return "", e.p.User.TrustHostKey(ctx, name, print) })
	return key, err
}

func parseKey(line string) ssh.PublicKey {
	key, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(line))
	return key
}

func fingerprint(line string) string {
	key := parseKey(line)
	return fmt.Sprintf("%s %s", key.Type(), ssh.FingerprintSHA256(key))
}
