package sim

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gotest.tools/v3/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/plan"
)

// These let a test set up one particular case, and look inside the world afterwards.

// During returns the command with something that happens as the step is about to start. The step then waits for two minutes,
// so that the event has had its effects. The event must itself let no time pass, which Machine.Start does.
func (w *World) During(command Command, stepID string, event func()) Command {
	command.tamper = func(p *plan.Plan) {
		if i := slices.Index(plan.IDs(p.Steps), stepID); i >= 0 {
			p.Steps[i].Run = w.run.after(event, p.Steps[i].Run)
		}
	}
	return command
}

func (r *run) after(event func(), work func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		r.peek(event)
		end := time.Now().Add(2 * time.Minute)
		if err := r.await(ctx, read("world", "wait"), func() (bool, error) { return time.Now().After(end), nil }); err != nil {
			return err
		}
		return work(ctx)
	}
}

// WithOutage returns the command, with leave to take the cluster out of service.
// It is for one that follows the expiry of certificates, since simulated services go on working after that.
func (c Command) WithOutage() Command {
	c.takesDown = true
	return c
}

// WriteFile puts a file beside the cluster file.
func (w *World) WriteFile(name, content string) {
	w.t.Helper()
	assert.NilError(w.t, os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o600))
}

// Cordon gives the Node slipway's own cordon, as a run does that is killed in its drain.
func (w *World) Cordon(name string) {
	w.note("%s is cordoned", name)
	node := w.latestEtcd().Data.Nodes[name]
	node.Spec.Unschedulable = true
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, ownCordon, "true")
}

// BootWorker powers on a machine that no provider knows of. With what slipway userdata has printed, it then joins by itself.
func (w *World) BootWorker(name, address, userData string) {
	w.note("%s boots with user data", name)
	m := w.addMachine(hardware{Name: name, Provider: Hosts, Address: address})
	assert.Check(w.t, m.readUserData([]byte(userData)))
	m.powerOn()
}

// Services lists those of slipway's that have a unit or a static pod on the machine.
func (m *Machine) Services() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.disk.Services)), func(name string) bool {
		return m.disk.Services[name].Unit == "" && m.disk.Files[manifestOf(name)] == nil
	})
}

// Healthy reports whether the service's process runs, and answers its probes.
func (m *Machine) Healthy(service string) bool {
	if !strings.HasPrefix(service, "rke2-") {
		return m.healthy(service)
	}
	return !slices.ContainsFunc(m.probedRKE2Parts(), func(part string) bool { return !m.healthy(part) })
}

// Unstamp leaves the service running, and drops the record that it was seen healthy on its files. A plan then restarts it.
func (m *Machine) Unstamp(service string) {
	m.world.note("%s loses its stamp on %s", service, m.name())
	m.disk.Services[service].Stamp = ""
}

// ReplacePrograms swaps the service's programs for other builds, and reports whether it has any.
func (m *Machine) ReplacePrograms(service string) (replaced bool) {
	m.world.note("the programs of %s are replaced on %s", service, m.name())
	for _, path := range m.disk.Services[service].Paths {
		if f := m.disk.Files[path]; f != nil && m.world.programs[f.sha256()] != "" {
			m.disk.Files[path] = &file{Content: f.Content + " rebuilt", Mode: f.Mode}
			replaced = true
		}
	}
	return replaced
}

// StopService stops the service's unit, or deletes the manifest of its static pod.
func (m *Machine) StopService(service string) {
	m.world.t.Helper()
	if unit := m.disk.Services[service].Unit; unit != "" {
		m.StopUnit(unit)
		return
	}
	m.world.note("the manifest of %s is deleted on %s", service, m.name())
	delete(m.disk.Files, manifestOf(service))
	m.stop(service)
}

// Crash makes the component's process keep exiting, until it is restarted.
func (m *Machine) Crash(component string) {
	m.world.note("%s keeps exiting on %s", component, m.name())
	m.daemons[component].failure = errors.New("it has crashed")
}

// AllFiles returns the content of every file on the machine.
func (m *Machine) AllFiles() string {
	var text strings.Builder
	for _, f := range m.disk.Files {
		text.WriteString(f.Content + "\n")
	}
	return text.String()
}

// MendSSH undoes BreakSSH.
func (m *Machine) MendSSH() {
	m.world.note("sshd starts on %s", m.name())
	m.sshDown = false
}

// Boots counts the times that the machine has been powered on.
func (m *Machine) Boots() int { return m.boot }

// ID differs between a machine and the one that replaces it.
func (m *Machine) ID() string { return m.hardware.ID }
