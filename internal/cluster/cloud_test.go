package cluster

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

func openCloud(t *testing.T, file string) *Cluster {
	isolate(t)
	cfg, err := config.Parse([]byte("apiVersion: slipway/v1\nname: demo\nprovider: {hetzner: {location: fsn1}}\n"+file), config.Source{Name: "test", Dir: t.TempDir()})
	assert.NilError(t, err)
	c, err := Open(t.Context(), cfg, Options{Write: true, Log: slog.New(slog.DiscardHandler), Now: time.Now})
	assert.NilError(t, err)
	t.Cleanup(c.Close)
	c.provider, c.source = fakeProvider{c.provider}, fakeSource{}
	return c
}

const joiningPools = `pools:
  - {name: cp, roles: [control-plane, etcd], count: 3}
  - {name: work, roles: [worker], join: self, private: true, image: IMAGE}
`

func TestAWorkerBootsIntoAClusterThatAnswers(t *testing.T) {
	for distribution, image := range map[string]string{"plain": config.Flatcar, "kubeadm": config.Rocky9} {
		c := openCloud(t, strings.ReplaceAll(joiningPools, "IMAGE", image)+"kubernetes: {distribution: "+distribution+"}")
		p, err := c.Plan(t.Context())
		assert.NilError(t, err)
		for later, earlier := range map[string][]string{
			certificatesStep:       {infra.BalancerStep, "machine/cp-3"},
			"machine/work-1":       {"node/work-1/invite", "addon/access", "node/cp-1/kube-apiserver"},
			"node/work-1/register": {"machine/work-1"},
			"node/work-1/admit":    {"node/work-1/register", "node/cp-2/network"},
			"node/work-1/join":     {"node/work-1/kubelet"},
			"node/cp-1/kubelet":    {"node/cp-1/packages"},
		} {
			before := ancestors(p.Steps, []string{later})
			for _, id := range earlier {
				assert.Check(t, before[id], "%s: %s does not follow %s", distribution, later, id)
			}
		}
		assert.Equal(t, slices.Contains(plan.IDs(p.Steps), "node/work-1/packages"), image != config.Flatcar)
	}
}

func TestNoPodLandsOnAWorkerWhoseJoinTokenWorks(t *testing.T) {
	for _, settings := range []string{
		"kubernetes: {distribution: plain}",
		"kubernetes: {distribution: kubeadm}\nnetwork: {cni: none}",
		"kubernetes: {distribution: rke2}",
	} {
		c := openCloud(t, strings.ReplaceAll(joiningPools, "IMAGE", config.Rocky9)+settings)
		c.source = fakeEditionSource{edition: c.traits.Edition}
		p, err := c.Plan(t.Context())
		assert.NilError(t, err)
		assert.Check(t, ancestors(p.Steps, []string{"node/work-1/admit"})["node/work-1/revoke"], settings)
		assert.Check(t, ancestors(p.Steps, []string{"node/work-1/revoke"})["machine/work-1"], settings)

		booter := &recordingBooter{}
		d := c.newDraft(c.sketch(), c.traits.Edition.Defaults(artifact.Versions{}))
		d.Secrets.ServerToken, d.Secrets.AgentToken = canary, canary
		_, err = c.sampleUserData(&infra.Layout{UserData: booter.UserData}, d, d.With(config.Worker)[0])
		assert.NilError(t, err)
		assert.Check(t, strings.Contains(booter.files, "slipway/unadopted=:NoSchedule"), settings)
		assert.Check(t, !strings.Contains(booter.files, "unadopted=:NoSchedule,slipway/unadopted"), settings)
		assert.Check(t, !strings.Contains(booter.files, canary), "%s: a lasting token is in the user data", settings)
	}
}

// fakeEditionSource is fakeSource for any distribution.
type fakeEditionSource struct {
	fakeSource
	edition *artifact.Edition
}

func (s fakeEditionSource) Resolve(_ context.Context, want artifact.Versions) (artifact.Versions, error) {
	return s.edition.Defaults(want), nil
}

// recordingBooter keeps the text of the files that it is asked to put in user data.
type recordingBooter struct {
	files string
}

func (b *recordingBooter) UserData(_ string, invitation infra.JoinConfig) ([]byte, error) {
	for _, f := range invitation.Files {
		b.files += string(f.Content)
	}
	return nil, nil
}

func TestOnlyTheAPIsCertificateWaitsForPublicAddresses(t *testing.T) {
	c := openCloud(t, "pools: [{name: cp, roles: [control-plane, etcd], count: 2}, {name: work, roles: [worker]}]")
	p, err := c.Plan(t.Context())
	assert.NilError(t, err)
	assert.NilError(t, c.ledger.Write(t.Context(), func(r *infra.Record) {
		r.Balancer.Outside = "198.51.100.9:6443"
		r.Machines = map[string]infra.Identity{"cp-1": {Address: "198.51.100.1"}, "cp-2": {Address: "198.51.100.2"}, "work-1": {Address: "198.51.100.3"}}
	}))
	assert.NilError(t, p.Steps[slices.Index(plan.IDs(p.Steps), certificatesStep)].Run(t.Context()))
	public := func(pair pki.Pair) (addresses []string) {
		certificate, err := pair.Certificate()
		assert.NilError(t, err)
		assert.Check(t, !slices.Contains(certificate.DNSNames, plan.Unknown))
		for _, address := range certificate.IPAddresses {
			if !address.IsPrivate() && !address.IsLoopback() {
				addresses = append(addresses, address.String())
			}
		}
		return slices.Sorted(slices.Values(addresses))
	}
	for key, pair := range c.ledger.read().Certificates {
		if strings.HasSuffix(key, "/apiserver") {
			assert.DeepEqual(t, public(pair), []string{"198.51.100.1", "198.51.100.2", "198.51.100.9"})
		} else {
			assert.Check(t, cmp.Len(public(pair), 0), key)
		}
	}
}

func TestReplacementsComeLastAndOneAtATime(t *testing.T) {
	c := openCloud(t, "pools: [{name: cp, roles: [control-plane, etcd]}, {name: work, roles: [worker], count: 4}]")
	layout := c.sketch()
	mark := func(name string, status infra.Status) {
		layout.Machines[name] = infra.Machine{Status: status, Outdated: "type from a to b"}
	}
	mark("work-1", infra.Running)
	mark("work-2", infra.Stopped)
	mark("work-3", infra.Running)
	c.ledger.record.Nodes = map[string]nodeRecord{"cp-1": {Roles: []config.Role{config.ControlPlane, config.Etcd}}, "work-3": {Leaving: true}}
	found, err := c.replacements(layout)
	assert.NilError(t, err)
	assert.Check(t, cmp.Len(found.withoutBroken().Nodes, 3))
	p := &plan.Plan{Steps: []plan.Step{{ID: readyStep, Run: func(context.Context) error { return nil }}}}
	assert.NilError(t, found.appendTo(p))
	assert.DeepEqual(t, plan.IDs(p.Steps[1:]), []string{"replace:node/work-2/replace", "replace:node/work-3/replace", "replace:node/work-1/replace"})
	assert.Check(t, cmp.Len(ancestors(p.Steps, []string{p.Steps[3].ID}), 4))
	assert.DeepEqual(t, p.Removes, []string{"work-1"})

	mark("cp-1", infra.Running)
	_, err = c.replacements(layout)
	assert.ErrorContains(t, err, "cp-1 would have to be replaced (type from a to b), and it is the only etcd node")
	assert.Equal(t, fail.KindOf(err), fail.Refused)
}

func TestRenderWritesUserDataWithoutSecrets(t *testing.T) {
	files, err := openCloud(t, strings.ReplaceAll(joiningPools, "IMAGE", config.Flatcar)).Render(t.Context())
	assert.NilError(t, err)
	starts := map[string]string{}
	for _, f := range files {
		if f.Path == "user-data" {
			starts[f.Node] = string(f.Content[:12])
			assert.Check(t, !strings.Contains(string(f.Content), "PRIVATE"), f.Node)
		}
	}
	assert.DeepEqual(t, starts, map[string]string{"cp-1": "#cloud-confi", "cp-2": "#cloud-confi", "cp-3": "#cloud-confi", "work-1": `{"ignition":`})
}

func TestAHalfMadeClusterIsNotCalledAbsent(t *testing.T) {
	c := openCloud(t, "pools: [{name: cp, roles: [control-plane, etcd, worker]}]")
	assert.ErrorContains(t, c.mustExist(), "has not been created")
	c.ledger.record.Infra.Machines = map[string]infra.Identity{"cp-1": {ID: "7"}}
	assert.ErrorContains(t, c.mustExist(), "slipway destroy")
}
