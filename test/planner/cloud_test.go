package planner

import (
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/test/sim"
)

// withJoiningWorker has three control planes, and a private worker that joins by itself from the image.
func withJoiningWorker(distribution, cni, image string) string {
	f := sim.HighlyAvailable(sim.Cloud, distribution)
	f.CNI = cni
	f.Pools[1] = sim.Pool{Name: "work", Roles: []config.Role{config.Worker}, Count: 1, Private: true, JoinsItself: true}
	return strings.Replace(f.String(), "join: self", "join: self, image: "+image, 1)
}

func TestAWorkerBootsIntoAClusterThatAnswers(t *testing.T) {
	for distribution, image := range map[string]string{sim.Plain: config.Flatcar, sim.Kubeadm: config.Rocky9, sim.RKE2: config.Rocky9} {
		t.Run(distribution, func(t *testing.T) {
			g := graphOf(t, sim.New(t, withJoiningWorker(distribution, "", image)).Plan())
			first := node{"cp-1", distribution, []config.Role{config.ControlPlane}}
			worker := node{"work-1", distribution, []config.Role{config.Worker}}

			g.assertWaits(reconcile.CertificatesStep, infra.BalancerStep, "machine/cp-3")
			g.assertWaits("machine/work-1", worker.step("invite"), "addon/access", first.stepFor(distro.APIServer))
			g.AssertOrder("machine/work-1", worker.step("register"), worker.step("admit"))
			g.assertWaits(worker.step("join"), worker.stepFor(distro.Kubelet))
			g.assertWaits(first.stepFor(distro.Kubelet), first.step("packages"))
			if distribution != sim.RKE2 {
				g.assertWaits(worker.step("admit"), "node/cp-2/network")
			}
			assert.Equal(t, g.Has(worker.step("packages")), image != config.Flatcar)
		})
	}
}

func TestNoPodLandsOnAWorkerWhoseJoinTokenWorks(t *testing.T) {
	for distribution, cni := range map[string]string{sim.Plain: "", sim.Kubeadm: config.CNINone, sim.RKE2: ""} {
		t.Run(distribution, func(t *testing.T) {
			w := sim.New(t, withJoiningWorker(distribution, cni, config.Rocky9))
			// The worker has then booted, and slipway has not yet touched it.
			killIn(t, w, sim.Apply(), "node/work-1/packages")
			booted := w.Machine("work-1").AllFiles()
			assert.Check(t, cmp.Contains(booted, "slipway/unadopted=:NoSchedule"))
			assert.Check(t, !strings.Contains(booted, "unadopted=:NoSchedule,slipway/unadopted"))
			secrets := w.SavedState().Secrets
			for _, token := range []string{secrets.ServerToken, secrets.AgentToken} {
				assert.Check(t, token != "" || distribution != sim.RKE2)
				assert.Check(t, token == "" || !strings.Contains(booted, token), "a lasting token is in the user data")
			}

			p := sim.New(t, withJoiningWorker(distribution, cni, config.Rocky9)).Plan()
			p.AssertOrder("machine/work-1", "node/work-1/revoke", "node/work-1/admit")
		})
	}
}

func TestOnlyTheAPIsCertificateHasPublicAddresses(t *testing.T) {
	f := sim.Small(sim.Cloud, sim.Plain)
	f.Pool("cp").Count = 2
	st := created(t, f).SavedState()
	want := []string{st.Infra.Balancer.Host(), st.Infra.Machines["cp-1"].Address, st.Infra.Machines["cp-2"].Address}
	slices.Sort(want)

	apiServers := 0
	for key, pair := range st.Certificates {
		certificate, err := pair.Certificate()
		assert.NilError(t, err)
		assert.Check(t, !slices.Contains(certificate.DNSNames, plan.Unknown))
		var public []string
		for _, address := range certificate.IPAddresses {
			if !address.IsPrivate() && !address.IsLoopback() {
				public = append(public, address.String())
			}
		}
		slices.Sort(public)
		if strings.HasSuffix(key, "/apiserver") {
			apiServers++
			assert.DeepEqual(t, public, want)
		} else {
			assert.Check(t, cmp.Len(public, 0), key)
		}
	}
	assert.Equal(t, apiServers, 2)
}

func TestRenderWritesUserDataWithoutSecrets(t *testing.T) {
	starts := map[string]string{}
	for _, f := range render(sim.New(t, withJoiningWorker(sim.Plain, "", config.Flatcar))) {
		if f.Path == "user-data" {
			starts[f.Node] = string(f.Content[:12])
			assert.Check(t, !strings.Contains(string(f.Content), "PRIVATE"), f.Node)
		}
	}
	const cloudConfig, ignition = "#cloud-confi", `{"ignition":`
	assert.DeepEqual(t, starts, map[string]string{"cp-1": cloudConfig, "cp-2": cloudConfig, "cp-3": cloudConfig, "work-1": ignition})
}

func TestAHalfMadeClusterIsNotCalledAbsent(t *testing.T) {
	w := sim.New(t, sim.Small(sim.Cloud, sim.Plain).String())
	_, err := w.Preview(sim.Reboot())
	assert.ErrorContains(t, err, "has not been created")

	killIn(t, w, sim.Apply(), reconcile.CertificatesStep)
	_, err = w.Preview(sim.Reboot())
	assert.ErrorContains(t, err, "slipway destroy")
}

func TestASavedPlanNoticesEveryKeyOfTheCloud(t *testing.T) {
	seen := map[string]bool{}
	for _, key := range []string{"labels: {team: a}", "labels: {team: b}", "publicNet: {ipv6: false}"} {
		w := sim.New(t, sim.Small(sim.Cloud, sim.Plain).String())
		w.Edit("location: fsn1", "location: fsn1, "+key)
		fingerprint := w.Plan().Document().Fingerprint
		assert.Check(t, !seen[fingerprint], key)
		seen[fingerprint] = true
	}
}

func TestRenewalAndRotationShowWhatTheirServersCost(t *testing.T) {
	w := created(t, sim.Small(sim.Cloud, sim.Plain))
	w.Machine("work-1").Delete()
	for _, command := range []sim.Command{sim.Renew(), sim.Rotate(pki.ServiceAccount)} {
		p := preview(t, w, command)
		assert.Check(t, cmp.Contains(warningsOf(p), "the server of work-1"))
		assert.Assert(t, p.Price != nil)
		assert.Check(t, *p.Price.After > *p.Price.Now)
	}
}
