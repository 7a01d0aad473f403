// Package firstboot writes the user data that a machine reads when it first starts.
package firstboot

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"slipway/internal/fail"
	"slipway/internal/hostinfo"
	"slipway/internal/node"
)

// Limit is the most user data that every cloud takes.
const Limit = 16_000

// User is the account that slipway logs in to.
const User = "slipway"

// Format is a kind of user data.
type Format string

// The formats.
const (
	CloudConfig Format = "cloud-config"
	Ignition    Format = "ignition"
)

// Machine is what a first boot sets up.
type Machine struct {
	// Name, if set, becomes the host name.
	Name string
	// LoginKeys may log in as User, who may use sudo. Each is a line of authorized_keys.
	LoginKeys []string
	// HostKey, if set, is an Ed25519 key in OpenSSH's format for sshd to serve.
	HostKey, PublicHostKey string
	Files                  []node.File
	// Units, which are among the files, start at every boot, and in this order at the first.
	Units []string
}

// FormatFor returns the format that the system reads.
func FormatFor(family hostinfo.Family) Format {
	if family == hostinfo.Flatcar {
		return Ignition
	}
	return CloudConfig
}

// Render writes the machine in that format.
func (m Machine) Render(format Format) ([]byte, error) {
	render := m.cloudConfig
	if format == Ignition {
		render = m.ignition
	}
	data, err := render()
	if err != nil || len(data) <= Limit {
		return data, err
	}
	keys := node.Text("authorized_keys", strings.Join(m.LoginKeys, "\n"))
	largest := slices.MaxFunc(append([]node.File{keys}, m.Files...), func(a, b node.File) int { return len(a.Content) - len(b.Content) })
	return nil, fail.Refused.Errorf("the user data takes %d bytes, and the limit is %d; its largest file is %s", len(data), Limit, largest.Path).
		Then("shorten the kubelet's settings, the files that they name, or the list of registries or of SSH keys")
}

// bulky reports whether the files are better compressed together, as a worker's must be, than left readable.
func (m Machine) bulky() bool {
	size := 0
	for _, f := range m.Files {
		size += len(f.Content)
	}
	return size > 4000
}

// pack returns the content compressed and in base64.
func pack(content []byte) (string, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, err := zipper.Write(content)
	err = errors.Join(err, zipper.Close())
	return base64.StdEncoding.EncodeToString(packed.Bytes()), err
}
