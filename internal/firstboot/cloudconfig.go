package firstboot

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"

	"slipway/internal/node"
)

// readableSize is the largest file that is left as text for people to read. Only ASCII is, since YAML
// takes some other characters for line breaks.
const readableSize = 700

type cloudConfig struct {
	// Users holds the word "default", which keeps the image's own user, and then a cloudUser.
	Users    []any         `json:"users"`
	Files    []cloudFile   `json:"write_files,omitempty"`
	Commands [][]string    `json:"runcmd,omitempty"`
	HostKeys cloudHostKeys `json:"ssh_keys,omitzero"`
	// The whole name is given as the FQDN, which would otherwise come from the cloud.
	Hostname   string `json:"hostname,omitempty"`
	FQDN       string `json:"fqdn,omitempty"`
	PreferFQDN bool   `json:"prefer_fqdn_over_hostname,omitempty"`
	// Hosts adds the name to /etc/hosts. Without it, each sudo would wait for DNS.
	Hosts string `json:"manage_etc_hosts,omitempty"`
}

type cloudHostKeys struct {
	Private string `json:"ed25519_private"`
	Public  string `json:"ed25519_public"`
}

type cloudUser struct {
	Name  string   `json:"name"`
	Shell string   `json:"shell"`
	Sudo  string   `json:"sudo"`
	Keys  []string `json:"ssh_authorized_keys"`
}

type cloudFile struct {
	Path        string `json:"path"`
	Permissions string `json:"permissions,omitempty"`
	Encoding    string `json:"encoding,omitempty"`
	Content     string `json:"content"`
}

// startScript puts a unit's failure where cloud-init's users look for it.
const startScript = `for u; do systemctl enable --now -- "$u" || { journalctl --unit "$u" --output cat --no-pager; exit 1; }; done`

const (
	archivePath  = "/var/lib/slipway/first-boot.tar.gz"
	unpackScript = `tar -xzf ` + archivePath + ` -C / && rm ` + archivePath + ` || exit; `
)

func (m Machine) cloudConfig() ([]byte, error) {
	config := cloudConfig{
		Users:    []any{"default", cloudUser{User, "/bin/sh", "ALL=(ALL) NOPASSWD:ALL", m.LoginKeys}},
		HostKeys: cloudHostKeys{m.HostKey, m.PublicHostKey},
	}
	if m.Name != "" {
		config.FQDN, config.PreferFQDN, config.Hosts = m.Name, true, "localhost"
		config.Hostname, _, _ = strings.Cut(m.Name, ".")
	}
	script := startScript
	if m.bulky() {
		archive, err := node.Archive(m.Files)
		if err != nil {
			return nil, err
		}
		config.Files = []cloudFile{{archivePath, "0600", "b64", base64.StdEncoding.EncodeToString(archive)}}
		script, m.Files = unpackScript+script, nil
	}
	if len(m.Units) > 0 {
		config.Commands = [][]string{append([]string{"sh", "-c", script, "sh"}, m.Units...)}
	}
	for _, f := range m.Files {
		file := cloudFile{Path: f.Path, Content: string(f.Content)}
		if f.Mode != 0o644 {
			file.Permissions = fmt.Sprintf("%04o", uint32(f.Mode))
		}
		if len(f.Content) > readableSize || slices.ContainsFunc(f.Content, func(b byte) bool { return b > unicode.MaxASCII }) {
			var err error
			if file.Content, err = pack(f.Content); err != nil {
				return nil, err
			}
			file.Encoding = "gz+b64"
		}
		config.Files = append(config.Files, file)
	}
	text, err := yaml.Marshal(config)
	return append([]byte("#cloud-config\n"), text...), err
}
