package cloudtest

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"sigs.k8s.io/yaml"

	"slipway/internal/host"
	"slipway/internal/infra/cloud"
	"slipway/internal/infra/infratest"
)

const userDataLimit = 16000

// guestHost is the sshd that would run on a guest. Its keys are as in authorized_keys.
type guestHost struct {
	served, made string
	// allowed and revoked are the last change to the keys that may log in.
	allowed, revoked []string
	// broken is set where the first boot failed.
	broken bool
}

// AwaitFirstBoot implements cloud.Contact.
func (s *platform) AwaitFirstBoot(ctx context.Context, target host.Target) (hostKey string, _ error) {
	public, _, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", err
	}
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		return "", err
	}
	hostKey = host.KeyLine(key)
	return hostKey, s.logIn(ctx, "ssh first boot", target, "", func(h *guestHost) error {
		if h.broken {
			return cloud.ErrFirstBoot
		}
		h.made = hostKey
		return nil
	})
}

// SwitchHostKey implements cloud.Contact.
func (s *platform) SwitchHostKey(ctx context.Context, target host.Target, hostKey string) error {
	return s.logIn(ctx, "ssh switch", target, hostKey, func(h *guestHost) error {
		if hostKey != h.made && hostKey != h.served {
			return errors.New("the machine has no such key")
		}
		h.served = hostKey
		return nil
	})
}

// Authorize implements cloud.Contact.
func (s *platform) Authorize(ctx context.Context, target host.Target, allowed, revoked []string) error {
	return s.logIn(ctx, "ssh authorize", target, "", func(h *guestHost) error {
		h.allowed, h.revoked = allowed, revoked
		return nil
	})
}

// logIn meets faults as a call of the API does.
func (s *platform) logIn(ctx context.Context, operation string, target host.Target, otherKey string, work func(*guestHost) error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	broken := fmt.Errorf("ssh %s: connection reset", target.Address)
	fate := s.fate(infratest.Call{Operation: operation, Step: infratest.StepOf(ctx), Changes: true})
	if fate == infratest.Failed {
		return broken
	}
	guests := s.Fake.Guests()
	s.mu.Lock()
	defer s.mu.Unlock()
	h, err := s.find(guests, target, otherKey)
	if err == nil {
		err = work(h)
	}
	if err == nil && fate == infratest.Lost {
		return broken
	}
	return err
}

// find tries each guest at the address, since two clusters may use the same private one.
func (s *platform) find(guests []Guest, target host.Target, otherKey string) (*guestHost, error) {
	address, err := netip.ParseAddrPort(target.Address)
	if err != nil {
		return nil, err
	}
	err = errors.New("no answer")
	for _, guest := range guests {
		direct := target.Via == nil && guest.Public == address.Addr() && opens(guest, int(address.Port()))
		if !guest.Running || !direct && (target.Via == nil || guest.Private != address.Addr()) {
			continue
		}
		if s.hosts[guest.ID] == nil {
			s.hosts[guest.ID] = &guestHost{served: InjectedKey(guest.UserData), broken: guest.Name == s.badBoot}
		}
		switch h := s.hosts[guest.ID]; {
		case h.served == "" || h.served != canonical(target.HostKey) && h.served != otherKey:
			err = errors.New("the host key is not the pinned one")
		case !bytes.Contains(guest.UserData, []byte(host.KeyLine(target.Login.PublicKey()))):
			err = errors.New("the user data does not hold the login key")
		case len(guest.UserData) > userDataLimit || bytes.Contains(guest.UserData, []byte(Secret)):
			return nil, fmt.Errorf("the user data of %s holds the token, or is too long at %d bytes",
				guest.Name, len(guest.UserData))
		default:
			return h, nil
		}
	}
	return nil, fmt.Errorf("ssh %s: %w", target.Address, err)
}

func opens(guest Guest, port int) bool {
	return slices.ContainsFunc(guest.Open, func(r cloud.Rule) bool {
		return r.Protocol == "tcp" && r.First <= port && port <= r.Last
	})
}

func canonical(text string) string {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil {
		return ""
	}
	return host.KeyLine(key)
}

// InjectedKey returns the public host key that cloud-config or Ignition would install, or "".
func InjectedKey(userData []byte) string {
	var cloudConfig struct {
		Keys map[string]string `json:"ssh_keys"`
	}
	if bytes.HasPrefix(userData, []byte("#cloud-config\n")) && yaml.Unmarshal(userData, &cloudConfig) == nil {
		return canonical(cloudConfig.Keys["ed25519_public"])
	}
	var ignition struct {
		Storage struct {
			Files []struct {
				Path     string
				Contents struct{ Source string }
			}
		}
	}
	if json.Unmarshal(userData, &ignition) != nil {
		return ""
	}
	for _, file := range ignition.Storage.Files {
		if file.Path == "/etc/ssh/ssh_host_ed25519_key.pub" {
			return canonical(dataOf(file.Contents.Source))
		}
	}
	return ""
}

func dataOf(dataURL string) string {
	kind, escaped, _ := strings.Cut(dataURL, ",")
	text, _ := url.PathUnescape(escaped)
	if !strings.HasSuffix(kind, ";base64") {
		return text
	}
	data, _ := base64.StdEncoding.DecodeString(text)
	return string(data)
}
