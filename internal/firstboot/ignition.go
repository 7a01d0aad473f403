package firstboot

import (
	"encoding/json"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_3/types"

	"slipway/internal/node"
)

func (m Machine) ignition() ([]byte, error) {
	config := types.Config{
		Ignition: types.Ignition{Version: types.MaxVersion.String()},
		Passwd:   types.Passwd{Users: []types.PasswdUser{{Name: User, SSHAuthorizedKeys: []types.SSHAuthorizedKey{types.SSHAuthorizedKey(m.LoginKey)}}}},
		Systemd:  types.Systemd{Units: []types.Unit{{Name: m.Unit, Enabled: new(true)}}},
	}
	sudoer := node.File{Path: "/etc/sudoers.d/" + User, Mode: 0o440, Content: []byte(User + " ALL=(ALL) NOPASSWD:ALL\n")}
	for _, f := range append(slices.Clone(m.Files), sudoer) {
		packed, err := pack(f.Content)
		if err != nil {
			return nil, err
		}
		config.Storage.Files = append(config.Storage.Files, types.File{
			Node:          types.Node{Path: f.Path, Overwrite: new(true)},
			FileEmbedded1: types.FileEmbedded1{Mode: new(int(f.Mode)), Contents: types.Resource{Compression: new("gzip"), Source: new("data:;base64," + packed)}},
		})
	}
	text, err := json.Marshal(config)
	return append(text, '\n'), err
}
