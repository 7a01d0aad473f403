package config

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"slipway/internal/fail"
)

// Allow says what is open from outside.
type Allow struct {
	SSH   []netip.Prefix `json:"ssh,omitempty" jsonschema:"minItems=1" jsonschema_description:"The ranges that may reach SSH. All when left out."`
	API   []netip.Prefix `json:"api,omitempty" jsonschema:"minItems=1" jsonschema_description:"The ranges that may reach the Kubernetes API. All when left out."`
	Ports []Ports        `json:"ports,omitempty" jsonschema_description:"Ports of the workers that are open to all, such as 443, 30000-32767 or 53/udp."`
}

func (a *Allow) check(r *report, path string) {
	for key, ranges := range map[string]*[]netip.Prefix{"ssh": &a.SSH, "api": &a.API} {
		for i, source := range *ranges {
			if source != source.Masked() {
				r.reject(item(field(path, key), i), "%s has host bits set; write %s for the network, or %s/%d for the one address", source, source.Masked(), source.Addr(), source.Addr().BitLen())
			}
		}
		slices.SortFunc(*ranges, netip.Prefix.Compare)
		*ranges = slices.Compact(*ranges)
	}
}

// Ports is a range of TCP or UDP ports.
type Ports struct {
	// Protocol is tcp or udp.
	Protocol    string
	First, Last int
}

var portsPattern = regexp.MustCompile(`^([1-9]\d{0,4})(?: ?- ?([1-9]\d{0,4}))?(?:/(tcp|udp))?$`)

// UnmarshalText reads 443, 30000-32767 or 53/udp.
func (p *Ports) UnmarshalText(text []byte) error {
	if parts := portsPattern.FindStringSubmatch(strings.ToLower(string(text))); parts != nil {
		first, _ := strconv.Atoi(parts[1])
		last, _ := strconv.Atoi(parts[2])
		*p = Ports{parts[3], first, last}
		fill(&p.Protocol, "tcp")
		fill(&p.Last, first)
		if p.First <= p.Last && p.Last <= 65535 {
			return nil
		}
	}
	return fmt.Errorf("%s is not a port from 1 to 65535 or a range of them, such as 443, 30000-32767 or 53/udp", quote(string(text)))
}

// MarshalText implements encoding.TextMarshaler.
func (p Ports) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// Range is the ports without their protocol, as in 443 or 30000-32767.
func (p Ports) Range() string {
	if p.First == p.Last {
		return strconv.Itoa(p.First)
	}
	return fmt.Sprintf("%d-%d", p.First, p.Last)
}

func (p Ports) String() string { return p.Range() + "/" + p.Protocol }

// PublicKey is one of the user's SSH keys.
type PublicKey struct {
	File string `json:"file,omitempty" jsonschema_description:"The path of a public key, such as ~/.ssh/id_ed25519.pub."`
	Key  string `json:"key,omitempty" jsonschema_description:"The public key itself, as in ssh-ed25519 AAAA..."`
}

func (k *PublicKey) check(r *report, path, dir string) {
	switch {
	case !r.valid(path):
	case (k.File == "") == (k.Key == ""):
		r.reject(path, "give exactly one of file and key")
	case k.File != "":
		k.File = resolvePath(r, field(path, "file"), k.File, dir)
	default:
		if _, err := k.read(); err != nil {
			r.reject(field(path, "key"), "%v", err)
		}
	}
}

// read never shows the text, which may be a private key.
func (k PublicKey) read() (ssh.PublicKey, error) {
	text := []byte(k.Key)
	if k.File != "" {
		var err error
		if text, err = (Secret{File: k.File}).read(); err != nil {
			return nil, err
		}
	}
	key, _, options, rest, err := ssh.ParseAuthorizedKey([]byte(strings.TrimPrefix(string(text), "\uFEFF")))
	if _, certificate := key.(*ssh.Certificate); err != nil || certificate || options != nil || strings.TrimSpace(string(rest)) != "" {
		return nil, errors.New("it must be one public key with no options, such as the line in a .pub file")
	}
	return key, nil
}

// PublicKeys reads the user's keys, each once.
func (c *Cluster) PublicKeys() (keys []ssh.PublicKey, _ error) {
	cloud := c.Provider.Cloud()
	if cloud == nil {
		return nil, nil
	}
	for i, source := range cloud.SSHKeys {
		key, err := source.read()
		if err != nil {
			return nil, fail.Invalid.Errorf("provider.%s.sshKeys[%d]: %w", c.Provider.Name(), i, err).Then("name a .pub file; ssh-keygen makes one")
		}
		if !slices.ContainsFunc(keys, func(have ssh.PublicKey) bool { return ssh.FingerprintSHA256(have) == ssh.FingerprintSHA256(key) }) {
			keys = append(keys, key)
		}
	}
	return keys, nil
}
