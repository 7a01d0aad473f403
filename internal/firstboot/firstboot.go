// Package firstboot writes the user data that a machine reads when it first starts.
package firstboot

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"slices"

	"slipway/internal/fail"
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
	// LoginKey may log in as User, who may use sudo. It is a line of authorized_keys.
	LoginKey string
	Files    []node.File
	// Unit, which is among the files, starts at every boot.
	Unit string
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
	largest := slices.MaxFunc(m.Files, func(a, b node.File) int { return len(a.Content) - len(b.Content) })
	return nil, fail.Refused.Errorf("the user data takes %d bytes, and the limit is %d; its largest file is %s", len(data), Limit, largest.Path).
		Then("shorten the kubelet's settings, the files that they name, or the list of registries")
}

// pack returns the content compressed and in base64.
func pack(content []byte) (string, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, err := zipper.Write(content)
	err = errors.Join(err, zipper.Close())
	return base64.StdEncoding.EncodeToString(packed.Bytes()), err
}
