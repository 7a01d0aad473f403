package openssh

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"slipway/internal/fail"
)

// Known is what known_hosts says about one host. The knownhosts package gives up at one
// line that it cannot read, and matches no wildcard on a port but 22; ssh does neither.
type Known struct {
	name, principal            string
	keys, authorities, revoked []entry
}

type entry struct {
	key  ssh.PublicKey
	file string
	line int
}

func find(entries []entry, key ssh.PublicKey) int {
	return slices.IndexFunc(entries, func(e entry) bool { return sameKey(e.key, key) })
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

// Plain returns the key that a certificate is for, or else the key itself.
func Plain(key ssh.PublicKey) ssh.PublicKey {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

// readText takes UTF-16 too, which is what PowerShell's > writes.
func readText(file string) ([]byte, error) {
	data, err := os.ReadFile(file)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return data, err
}

// Known reads the host's lines from its known_hosts files, none of which need exist.
func (s *Settings) Known() (*Known, error) {
	k := &Known{name: strings.ToLower(s.KnownAs()), principal: s.HostName}
	if s.HostKeyAlias != "" {
		k.principal = s.HostKeyAlias
	}
	for _, file := range s.KnownHosts {
		data, err := readText(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fail.Refused.Errorf("reading known hosts: %w", err).Then("make it readable, or name another file as provider.ssh.knownHosts")
		}
		for i, line := range strings.Split(string(data), "\n") {
			k.add(strings.Fields(line), entry{file: file, line: i + 1})
		}
	}
	return k, nil
}

func (k *Known) add(words []string, e entry) {
	list := &k.keys
	if len(words) > 0 && strings.HasPrefix(words[0], "@") {
		list, words = map[string]*[]entry{"@cert-authority": &k.authorities, "@revoked": &k.revoked}[words[0]], words[1:]
	}
	if list == nil || len(words) < 3 || strings.HasPrefix(words[0], "#") {
		return
	}
	// As in ssh, an authority for a name covers its other ports.
	if list != &k.revoked && !matches(words[0], k.name) && (list != &k.authorities || !matches(words[0], k.principal)) {
		return
	}
	var err error
	if e.key, _, _, _, err = ssh.ParseAuthorizedKey([]byte(words[1] + " " + words[2])); err == nil {
		*list = append(*list, e)
	}
}

var literalBrackets = strings.NewReplacer("[", `\[`, "]", `\]`)

func matches(patterns, name string) (matched bool) {
	if hashed, ok := strings.CutPrefix(patterns, "|1|"); ok {
		encodedSalt, sum, _ := strings.Cut(hashed, "|")
		salt, _ := base64.StdEncoding.DecodeString(encodedSalt)
		mac := hmac.New(sha1.New, salt)
		mac.Write([]byte(name))
		return sum == base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	for pattern := range strings.SplitSeq(literalBrackets.Replace(strings.ToLower(patterns)), ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if ok, _ := path.Match(pattern, name); ok && negated {
			return false
		} else if ok {
			matched = true
		}
	}
	return matched
}

// Types lists the types of host key that the files could verify.
func (k *Known) Types() (types []string) {
	if len(k.authorities) > 0 {
		types = []string{ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01, ssh.CertAlgoRSAv01}
	}
	// Newer lines come first: a stale line of another type often sits above them.
	for _, e := range slices.Backward(k.keys) {
		types = append(types, e.key.Type())
	}
	return types
}

// Keys lists the host's that are not revoked.
func (k *Known) Keys() (keys []ssh.PublicKey) {
	for _, e := range k.keys {
		if find(k.revoked, e.key) < 0 {
			keys = append(keys, e.key)
		}
	}
	return keys
}

// Contradicts reports whether the host has lines, and none is for this key.
func (k *Known) Contradicts(key ssh.PublicKey) bool { return len(k.keys) > 0 && find(k.keys, key) < 0 }

// RefuseRevoked looks at a key, and at a certificate's signer too.
func (k *Known) RefuseRevoked(key ssh.PublicKey) error {
	i := find(k.revoked, Plain(key))
	if certificate, ok := key.(*ssh.Certificate); ok && i < 0 {
		i = find(k.revoked, certificate.SignatureKey)
	}
	if i < 0 {
		return nil
	}
	return fail.Refused.Errorf("the host key of %s is revoked (%s:%d)", k.name, k.revoked[i].file, k.revoked[i].line).
		Then("give the host a new key, and put that in the cluster file as its hostKey, or for a ProxyJump host in known_hosts")
}

// Verify reports whether the files list or certify the key that the host served. It is an error if they contradict it.
func (k *Known) Verify(served ssh.PublicKey) (bool, error) {
	if err := k.RefuseRevoked(served); err != nil {
		return false, err
	}
	if find(k.keys, Plain(served)) >= 0 {
		return true, nil
	}
	if certificate, ok := served.(*ssh.Certificate); ok && find(k.authorities, certificate.SignatureKey) >= 0 {
		err := new(ssh.CertChecker).CheckCert(k.principal, certificate)
		if certificate.CertType != ssh.HostCert {
			err = errors.New("it is a user's certificate")
		}
		if err != nil {
			return false, fail.Refused.Errorf("the host certificate of %s is not valid: %w", k.name, err).
				Then("issue it again, or add the host's own public key to known_hosts")
		}
		return true, nil
	}
	if len(k.keys) == 0 {
		return false, nil
	}
	last := k.keys[len(k.keys)-1]
	place := fmt.Sprintf("%s:%d", last.file, last.line)
	return false, fail.Refused.Errorf("the host key of %s is %s, but %s has %s", k.name, ssh.FingerprintSHA256(Plain(served)), place, ssh.FingerprintSHA256(last.key)).
		Then("find out why the key changed; if it should have, run ssh-keygen -f %s -R %s", fail.Quote(last.file), fail.Quote(k.name))
}
