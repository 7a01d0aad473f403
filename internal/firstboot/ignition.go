package firstboot

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/coreos/ignition/v2/config/v3_3/types"
	"github.com/vincent-petithory/dataurl"

	"slipway/internal/node"
)

func (m Machine) ignition() ([]byte, error) {
	config, user := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}, types.PasswdUser{Name: User}
	for _, key := range m.LoginKeys {
		user.SSHAuthorizedKeys = append(user.SSHAuthorizedKeys, types.SSHAuthorizedKey(key))
	}
	config.Passwd.Users = []types.PasswdUser{user}
	for _, unit := range m.Units {
		config.Systemd.Units = append(config.Systemd.Units, types.Unit{Name: unit, Enabled: new(true)})
	}
	// locksmithd reboots after an update with no drain, and on all control planes at once.
	config.Systemd.Units = append(config.Systemd.Units, types.Unit{Name: "locksmithd.service", Mask: new(true)})
	if m.bulky() {
		inner, err := json.Marshal(types.Config{Ignition: config.Ignition, Storage: storage(m.Files)})
		if err != nil {
			return nil, err
		}
		packed, err := pack(inner)
		if err != nil {
			return nil, err
		}
		config.Ignition.Config.Merge, m.Files = []types.Resource{{Compression: new("gzip"), Source: new("data:;base64," + packed)}}, nil
	}
	files := append(slices.Clone(m.Files), node.File{Path: "/etc/sudoers.d/" + User, Mode: 0o440, Content: []byte(User + " ALL=(ALL) NOPASSWD:ALL\n")})
	if m.Name != "" {
		files = append(files, node.Text("/etc/hostname", m.Name+"\n"))
	}
	if m.HostKey != "" {
		const path = "/etc/ssh/ssh_host_ed25519_key"
		files = append(files, node.Secret(path, m.HostKey, "host key"), node.Text(path+".pub", m.PublicHostKey+"\n"))
	}
	config.Storage = storage(files)
	text, err := json.Marshal(config)
	return append(text, '\n'), err
}

func storage(files []node.File) (s types.Storage) {
	for _, f := range files {
		source := "data:," + dataurl.Escape(f.Content)
		if !utf8.Valid(f.Content) {
			source = "data:;base64," + base64.StdEncoding.EncodeToString(f.Content)
		}
		s.Files = append(s.Files, types.File{
			Node:          types.Node{Path: f.Path, Overwrite: new(true)},
			FileEmbedded1: types.FileEmbedded1{Mode: new(int(f.Mode)), Contents: types.Resource{Source: &source}},
		})
	}
	return s
}
