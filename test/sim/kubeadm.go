package sim

import (
	"context"
	"errors"
	"time"
)

// kubeadmPhase takes "init phase", the phase's words, and --config with a path.
// A static pod's manifest is simulated by the configuration that it is made from.
func (m *Machine) kubeadmPhase(c call) error {
	settings := m.disk.Files[c.args[len(c.args)-1]]
	if settings == nil {
		return errors.New("the configuration does not exist")
	}
	switch c.args[2] {
	case "etcd":
		m.disk.Files[manifestOf(etcdServer)] = settings
	case "control-plane":
		m.disk.Files[manifestOf("kube-"+c.args[3])] = settings
	case "upload-config", "bootstrap-token":
		if m.reachableAPI() == nil {
			return errors.New("could not reach the API server")
		}
	default:
		m.world.violate(knownOperations, "the simulator does not know kubeadm's phase %s", c.args[2])
	}
	return nil
}

// awaitAPIFor gives a phase that writes to the API the minute for which kubeadm tries again.
func (h sshHost) awaitAPIFor(ctx context.Context, name string, args []string) error {
	if name != "kubeadm" || args[2] == "etcd" || args[2] == "control-plane" {
		return nil
	}
	deadline := time.Now().Add(time.Minute)
	return h.await(ctx, read(h.name, "kubeadm waits"), func() (bool, error) {
		m := h.locate()
		return !m.up() || m.reachableAPI() != nil || h.world.now.After(deadline), nil
	})
}
