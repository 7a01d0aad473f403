package sim

import (
	"errors"
	"slices"

	"slipway/internal/artifact"
)

// SetRegistryDown makes each pull that slipway asks for fail, or work again.
func (w *World) SetRegistryDown(down bool) { w.registryDown = down }

// pull is crictl's.
func (m *Machine) pull(c call) error {
	switch {
	case !m.healthy(containerd):
		return errors.New("containerd does not serve CRI")
	case m.world.registryDown:
		return errors.New("failed to resolve reference: connection refused")
	}
	m.addImage(c.args[0])
	return nil
}

// pullForPod is what the kubelet does before it starts a static pod from one of upstream's images.
func (m *Machine) pullForPod(d *daemon) {
	image := artifact.Ref{Name: "image/" + d.component, Version: d.version}.Image()
	if d.pod && image != "" {
		m.addImage(image)
	}
}

func (m *Machine) addImage(name string) {
	if !slices.Contains(m.disk.Images, name) {
		m.disk.Images = append(m.disk.Images, name)
	}
}

func (m *Machine) listImages(say func(kind, value, name string)) {
	if !m.healthy(containerd) {
		return
	}
	say("images", "-", "-")
	for _, name := range m.disk.Images {
		say("image", "-", name)
	}
}
