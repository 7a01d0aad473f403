package sim

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/golden"

	"slipway/internal/pki"
)

// goldenScenario returns the plans that are compared with its file. It has run them, so each is also known to work.
type goldenScenario struct {
	name string
	file *File
	run  func(w *World, f *File) []*Plan
}

func creation(w *World, _ *File) []*Plan { return w.Do(Apply()) }

// afterCreation makes the cluster, and then returns the plans of the command.
func afterCreation(command Command) func(*World, *File) []*Plan {
	return func(w *World, _ *File) []*Plan {
		create(w)
		return w.Do(command)
	}
}

// afterEdit makes the cluster, and then applies an edit to the file or a fault.
func afterEdit(edit func(*World, *File)) func(*World, *File) []*Plan {
	return func(w *World, f *File) []*Plan {
		create(w)
		edit(w, f)
		w.SetFile(f.String())
		return w.Do(Apply())
	}
}

func create(w *World) {
	w.Apply()
	w.Wait(time.Minute)
}

func with(f *File, edit func(*File)) *File {
	edit(f)
	return f
}

func withSelfJoiningWorkers(f *File) {
	workers := f.Pool("work")
	workers.Private = true
	workers.JoinsItself = true
}

const shopAddon = "addons:\n  - {name: shop, chart: {repo: \"https://charts.example\", name: shop, version: %s}}\n"

func withAddons(f *File) {
	f.CNI = "calico"
	f.Extra = fmt.Sprintf(shopAddon, "1.0.0")
}

func noChange(*World, *File) {}

func changeSettings(_ *World, f *File) {
	for _, component := range []string{"etcd", "apiServer", "kubelet"} {
		f.SetFlag(component, "log-level", "2")
	}
}

func driftAndStop(w *World, f *File) {
	path := "/var/lib/kubelet/config.yaml"
	if f.Distribution == RKE2 {
		path = rke2Settings
	}
	w.Machine("work-1").AppendToFile(path, "# edited\n")
	w.Machine("cp-2").Stop()
	w.Wait(2 * time.Minute)
}

func resize(controlPlanes, workers int) func(*World, *File) {
	return func(_ *World, f *File) {
		f.Pool("cp").Count = controlPlanes
		f.Pool("work").Count = workers
	}
}

func removeDeadMember(w *World, f *File) {
	w.Machine("cp-3").Stop()
	w.Wait(2 * time.Minute)
	f.Pool("cp").Count = 2
}

func upgrade(_ *World, f *File) { f.Version = "1.36" }

// upgradeWithAddons also has the pod network installed again, since its own version is slipway's choice.
func upgradeWithAddons(w *World, f *File) {
	upgrade(w, f)
	f.Extra = fmt.Sprintf(shopAddon, "1.1.0")
	w.latestEtcd().Data.Addons["calico"] = installedAddon{"an older release", true}
}

func upgradeEtcd(_ *World, f *File) { f.Etcd = "3.6.18" }

func withOldEtcd(f *File) { f.Etcd = "3.5.21" }

func changeType(pool string) func(*World, *File) {
	return func(_ *World, f *File) { f.Pool(pool).Type = "cx33" }
}

func restoreInPlace(w *World, _ *File) []*Plan {
	create(w)
	return w.Do(Restore(w.Backup()))
}

func restoreWithoutState(w *World, _ *File) []*Plan {
	create(w)
	backup := w.Backup()
	w.Do(Destroy())
	return w.Do(Restore(backup))
}

func goldenScenarios() []goldenScenario {
	ha := HighlyAvailable
	return []goldenScenario{
		{"create", ha(Hosts, Plain), creation},
		{"create", ha(Local, Kubeadm), creation},
		{"create", ha(Cloud, RKE2), creation},
		{"create-separate-etcd", SeparateEtcd(Cloud, Plain), creation},
		{"create-separate-etcd", SeparateEtcd(Hosts, Kubeadm), creation},
		{"create-separate-etcd", SeparateEtcd(Local, RKE2), creation},
		{"create-self-joining", with(ha(Cloud, Plain), withSelfJoiningWorkers), creation},
		{"create-self-joining", with(Small(Cloud, Kubeadm), withSelfJoiningWorkers), creation},
		{"create-self-joining", with(Small(Cloud, RKE2), withSelfJoiningWorkers), creation},
		{"create-with-addons", with(Small(Local, Plain), withAddons), creation},
		{"create-with-addons", with(Small(Cloud, RKE2), withAddons), creation},
		{"no-change", ha(Cloud, Plain), afterEdit(noChange)},
		{"no-change", ha(Hosts, Kubeadm), afterEdit(noChange)},
		{"no-change", ha(Local, RKE2), afterEdit(noChange)},
		{"settings", ha(Local, Plain), afterEdit(changeSettings)},
		{"settings", ha(Cloud, Kubeadm), afterEdit(changeSettings)},
		{"settings", ha(Hosts, RKE2), afterEdit(changeSettings)},
		{"drift-and-stopped", ha(Cloud, Plain), afterEdit(driftAndStop)},
		{"drift-and-stopped", ha(Local, Kubeadm), afterEdit(driftAndStop)},
		{"drift-and-stopped", ha(Local, RKE2), afterEdit(driftAndStop)},
		{"scale-up", Small(Hosts, Plain), afterEdit(resize(3, 2))},
		{"scale-up", Small(Cloud, Kubeadm), afterEdit(resize(3, 2))},
		{"scale-up", Small(Local, RKE2), afterEdit(resize(3, 2))},
		{"scale-down", ha(Cloud, Plain), afterEdit(resize(2, 1))},
		{"scale-down", ha(Hosts, Kubeadm), afterEdit(resize(1, 1))},
		{"scale-down", ha(Hosts, RKE2), afterEdit(resize(1, 1))},
		{"dead-member", ha(Hosts, Plain), afterEdit(removeDeadMember)},
		{"dead-member", ha(Local, Kubeadm), afterEdit(removeDeadMember)},
		{"dead-member", ha(Cloud, RKE2), afterEdit(removeDeadMember)},
		{"upgrade", ha(Local, Plain), afterEdit(upgrade)},
		{"upgrade", ha(Hosts, Kubeadm), afterEdit(upgrade)},
		{"upgrade", ha(Cloud, RKE2), afterEdit(upgrade)},
		{"upgrade-with-addons", with(ha(Local, Kubeadm), withAddons), afterEdit(upgradeWithAddons)},
		{"upgrade-etcd", with(ha(Hosts, Plain), withOldEtcd), afterEdit(upgradeEtcd)},
		{"upgrade-etcd", with(ha(Local, Kubeadm), withOldEtcd), afterEdit(upgradeEtcd)},
		{"type-of-control-planes", ha(Cloud, Plain), afterEdit(changeType("cp"))},
		{"type-of-workers", ha(Cloud, RKE2), afterEdit(changeType("work"))},
		{"replace", ha(Cloud, Plain), afterCreation(Replace("cp-2"))},
		{"replace", ha(Hosts, Kubeadm), afterCreation(Replace("work-1"))},
		{"replace", ha(Local, RKE2), afterCreation(Replace("cp-1"))},
		{"reboot", ha(Hosts, Plain), afterCreation(Reboot())},
		{"reboot", ha(Local, RKE2), afterCreation(Reboot())},
		{"renew", ha(Local, Plain), afterCreation(Renew())},
		{"renew", ha(Cloud, Kubeadm), afterCreation(Renew())},
		{"renew", ha(Hosts, RKE2), afterCreation(Renew())},
		{"rotate-ca", ha(Local, Plain), afterCreation(Rotate(pki.CAs))},
		{"rotate-ca", Small(Hosts, Kubeadm), afterCreation(Rotate(pki.CAs))},
		{"rotate-service-account", Small(Cloud, Plain), afterCreation(Rotate(pki.ServiceAccount))},
		{"rotate-service-account", ha(Local, Kubeadm), afterCreation(Rotate(pki.ServiceAccount))},
		{"rotate-encryption-key", ha(Hosts, Plain), afterCreation(Rotate(pki.Encryption))},
		{"rotate-encryption-key", ha(Cloud, RKE2), afterCreation(Rotate(pki.Encryption))},
		{"rotate-login-key", with(Small(Cloud, Kubeadm), withSelfJoiningWorkers), afterCreation(RotateLoginKey())},
		{"restore-in-place", ha(Hosts, Plain), restoreInPlace},
		{"restore-in-place", ha(Local, Kubeadm), restoreInPlace},
		{"restore-in-place", ha(Cloud, RKE2), restoreInPlace},
		{"restore-without-state", ha(Cloud, Plain), restoreWithoutState},
		{"restore-without-state", Small(Hosts, Kubeadm), restoreWithoutState},
		{"restore-without-state", ha(Local, RKE2), restoreWithoutState},
		{"destroy", with(ha(Cloud, Plain), withSelfJoiningWorkers), afterCreation(Destroy())},
		{"destroy", ha(Hosts, Kubeadm), afterCreation(Destroy())},
		{"destroy", Small(Local, RKE2), afterCreation(Destroy())},
	}
}

// TestGoldenPlans guards the steps and their order. With -update, it writes the files anew.
func TestGoldenPlans(t *testing.T) {
	for _, scenario := range goldenScenarios() {
		name := fmt.Sprintf("%s-%s-%s", scenario.name, scenario.file.Distribution, scenario.file.Provider)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var outlines []string
			for _, p := range scenario.run(New(t, scenario.file.String()), scenario.file) {
				outlines = append(outlines, p.Outline())
			}
			golden.Assert(t, strings.Join(outlines, "\n--- the next plan ---\n\n"), filepath.Join("plans", name+".txt"))
		})
	}
}

// TestEarlierClustersAreTakenOver applies to clusters that an earlier slipway made, and compares each plan with a golden one.
// A fixture is never written again: -update makes only one that is missing.
func TestEarlierClustersAreTakenOver(t *testing.T) {
	for _, f := range []*File{
		with(HighlyAvailable(Cloud, Plain), withSelfJoiningWorkers),
		HighlyAvailable(Hosts, Kubeadm),
		HighlyAvailable(Local, RKE2),
	} {
		t.Run(f.Distribution, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join("testdata", "clusters", f.Distribution+".json.gz")
			if _, err := os.Stat(path); err != nil && golden.FlagUpdate() {
				w := New(t, f.String())
				create(w)
				w.Save(path)
			}
			w := Load(t, path)
			golden.Assert(t, w.Apply().Outline(), filepath.Join("plans", "take-over-"+f.Distribution+".txt"))
			w.AssertSettled()
			assert.DeepEqual(t, w.Status().Problems, []string{})
		})
	}
}
