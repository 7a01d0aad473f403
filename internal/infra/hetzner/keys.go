package hetzner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/crypto/ssh"

	"slipway/internal/infra/cloud"
)

func keyStep(name string) string { return "infra/ssh-key/" + name }

// planKeys registers the keys with the project. Hetzner sets and mails a root password for a server that is given none.
func (d *driver) planKeys(p *draft) {
	var names, fingerprints []string
	for i, text := range append([]string{d.LoginKey}, p.UserKeys...) {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
		if err != nil {
			p.refuse(fmt.Errorf("read a public key: %w", err))
			continue
		}
		fingerprint := ssh.FingerprintLegacyMD5(key)
		if slices.Contains(fingerprints, fingerprint) {
			continue
		}
		// slipway's own key is new in each plan of a new cluster, so its name does not depend on it.
		name := d.Name("slipway")
		if i > 0 {
			name = d.Name("user-" + strings.ReplaceAll(fingerprint, ":", "")[:8])
		}
		names = append(names, name)
		fingerprints = append(fingerprints, fingerprint)
		d.planKey(p, name, fingerprint, text)
	}
	d.keyNames = names
	for _, key := range d.seen.keys {
		if d.owns(key.Labels) && !slices.Contains(fingerprints, key.Fingerprint) && !slices.Contains(names, key.Name) {
			p.add(cloud.Delete(keyStep(key.Name), d.key(key).String(), func(ctx context.Context) error {
				return d.deleteKey(ctx, key)
			}))
		}
	}
}

func (d *driver) planKey(p *draft, name, fingerprint, text string) {
	// A project holds a key only once, so one that it has is used as it is.
	if key := find(d.seen.keys, func(k *hcloud.SSHKey) bool { return k.Fingerprint == fingerprint }); key != nil {
		d.ids.Set(ref{keyKind, name}, key.ID)
		if d.owns(key.Labels) {
			p.add(d.labelStep(keyStep(name), d.key(key))...)
		}
		return
	}
	outdated, err := named(d, d.seen.keys, d.key, name)
	if p.refuse(err) {
		return
	}
	p.add(cloud.Create(keyStep(name), keyKind+" "+name, "", func(ctx context.Context) error {
		if outdated != nil {
			if err := d.deleteKey(ctx, outdated); err != nil {
				return err
			}
		}
		key, err := cloud.Once(ctx, transient, func() (*hcloud.SSHKey, error) {
			return bare(d.api.SSHKey.GetByFingerprint(ctx, fingerprint))
		}, func() (*hcloud.SSHKey, error) {
			return bare(d.api.SSHKey.Create(ctx, hcloud.SSHKeyCreateOpts{
				Name: name, PublicKey: strings.TrimSpace(text), Labels: d.labels(),
			}))
		})
		if err == nil {
			d.ids.Set(ref{keyKind, name}, key.ID)
		}
		return explain("create SSH key "+name, err)
	}))
}

func (d *driver) deleteKey(ctx context.Context, key *hcloud.SSHKey) error {
	return d.delete(ctx, d.key(key), func() (*hcloud.Response, error) { return d.api.SSHKey.Delete(ctx, key) })
}
