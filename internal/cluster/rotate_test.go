package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

const threeNodes = "pools: [{name: cp, count: 3, roles: [control-plane, etcd, worker]}]\n"

// anyT is a *testing.T or a *rapid.T.
type anyT interface {
	assert.TestingT
	Context() context.Context
}

// planHealthy plans the stages from nodes that hold what was seen, and on which every probe that is tried succeeds.
func planHealthy(t anyT, c *Cluster, seen map[string]*node.Observed, stages ...stage) *plan.Plan {
	p := &planner{stage: stages[0], before: c.ledger.read()}
	d := c.draftOf(p.target(), p.stage.layout, p.stage.versions, nil)
	d.renewal = p.stage.renewal
	p.survey = c.survey(t.Context(), p.stage.layout, d, 0)
	for _, m := range p.members {
		if m.seen = seen[m.Name]; m.seen != nil {
			m.status = infra.Running
		}
		assert.NilError(t, p.compare(t.Context(), m))
		for name := range m.serving {
			m.serving[name] = true
		}
	}
	result, err := p.through(t.Context(), nil, stages[1:])
	assert.NilError(t, err)
	return result
}

func (c *Cluster) shape() stage {
	return stage{layout: c.sketch(), versions: c.ledger.read().Versions}
}

func (c *Cluster) skip(d time.Duration) {
	c.options.Now = func() time.Time { return time.Now().Add(d) }
}

func runSteps(t assert.TestingT, p *plan.Plan, ids ...string) {
	for _, id := range ids {
		i := slices.IndexFunc(p.Steps, func(s plan.Step) bool { return s.ID == id })
		assert.Assert(t, i >= 0, "the plan lacks %s", id)
		assert.NilError(t, p.Steps[i].Run(context.Background()))
	}
}

func TestARotationRollsEachStageAndChecksItBeforeTheNext(t *testing.T) {
	isolate(t)
	rapid.Check(t, func(r *rapid.T) {
		dir, file := t.TempDir(), drawFile(r)
		create(r, dir, file)
		seen, kind := asApplied(r, dir, file), rapid.SampledFrom([]pki.Kind{pki.CAs, pki.ServiceAccount, pki.Encryption}).Draw(r, "kind")
		c := open(r, dir, file)
		defer c.Close()
		secrets, err := c.rotationStart(kind)
		assert.NilError(r, err)
		p := planHealthy(r, c, seen, c.rotationStages(c.shape(), secrets)...)
		o := orderOf(p)
		gate := map[pki.Kind]string{pki.CAs: "switch:cluster/served", pki.ServiceAccount: "tokens:cluster/pod-tokens", pki.Encryption: "switch:cluster/secrets"}[kind]
		assert.Assert(r, o["drop:"+recordStep][gate])
		assert.Equal(r, o["switch:"+recordStep]["trust:cluster/root-ca"], kind == pki.CAs)
		for _, step := range p.Steps {
			o.demand(r, step.ID, step.Stage+":"+recordStep)
			if o.demand(r, "drop:"+finalCopyStep, step.ID); step.ID != "drop:"+finalCopyStep {
				o.demand(r, "drop:cluster/rotated", step.ID)
			}
			if step.Node != "" && step.Stage == "switch" {
				o.demand(r, gate, step.ID)
			}
			shown := fmt.Sprint(step.Changes)
			assert.Assert(r, !strings.Contains(shown, "PRIVATE KEY") && !strings.Contains(shown, secrets.Advance().EncryptionKey))
		}
		for _, n := range c.config.Nodes() {
			assert.Equal(r, o["tokens:"+nodeStep(n.Name, distro.Kubelet)] != nil, kind == pki.ServiceAccount && (n.Has(config.Worker) || n.Has(config.ControlPlane)))
			for _, name := range []string{"trust:", "switch:", "drop:"} {
				assert.Equal(r, o[name+nodeStep(n.Name, distro.APIServer)] != nil, n.Has(config.ControlPlane))
				assert.Equal(r, o[name+nodeStep(n.Name, distro.Etcd)] != nil, kind == pki.CAs && n.Has(config.Etcd))
				for _, peer := range c.config.Nodes() {
					for _, service := range []string{distro.Etcd, distro.APIServer} {
						a, b := name+nodeStep(n.Name, service), name+nodeStep(peer.Name, service)
						assert.Assert(r, a == b || o[a] == nil || o[b] == nil || o[a][b] || o[b][a], "%s and %s restart together", a, b)
					}
				}
			}
		}
	})
}

func TestExpiredMembersRestartTogetherEvenAfterAKill(t *testing.T) {
	isolate(t)
	rapid.Check(t, func(r *rapid.T) {
		dir, file := t.TempDir(), drawFile(r)+"pki: {validity: 3h}\n"
		create(r, dir, file)
		seen := asApplied(r, dir, file)
		c := open(r, dir, file)
		defer c.Close()
		// A renewal may have saved its certificates and reached no node, before or after the old ones ended.
		if killedAt := rapid.SampledFrom([]time.Duration{0, 150 * time.Minute, 190 * time.Minute}).Draw(r, "killed at"); killedAt > 0 {
			c.skip(killedAt)
			runSteps(r, planHealthy(r, c, seen, c.shape()), certificatesStep)
		}
		c.skip(200 * time.Minute)
		p := planHealthy(r, c, seen, c.shape())
		o, members := orderOf(p), c.ledger.read().with(config.Etcd)
		for _, name := range members {
			assert.Assert(r, o[renewedStep][nodeStep(name, distro.Etcd)])
			for _, peer := range members {
				assert.Assert(r, !o[nodeStep(name, distro.Etcd)][nodeStep(peer, distro.Etcd)], "%s waits for %s, which it needs for quorum", name, peer)
			}
		}
		if o[certificatesStep] != nil {
			runSteps(r, p, certificatesStep)
		}
		runSteps(r, p, renewedStep)
		assert.Assert(r, !strings.Contains(fmt.Sprint(planHealthy(r, c, seen, c.shape()).Warnings), "have expired"))
	})
}

func TestARotationResumesAndExcludesOthers(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, threeNodes)
	c := open(t, dir, threeNodes)
	defer c.Close()
	secrets, err := c.rotationStart(pki.Encryption)
	assert.NilError(t, err)
	assert.Assert(t, c.ledger.read().Secrets.Rotation == nil, "planning changed the record")
	stages := c.rotationStages(c.shape(), secrets)
	assert.NilError(t, c.ledger.write(t.Context(), stages[1].edit))

	resumed, err := c.rotationStart(pki.Encryption)
	assert.NilError(t, err)
	assert.Equal(t, resumed.EncryptionKey, secrets.Rotation.Other.EncryptionKey)
	stages = c.rotationStages(c.shape(), resumed)
	assert.Assert(t, len(stages) == 2 && stages[0].name == "switch" && stages[0].edit == nil)
	_, err = c.PlanRotation(t.Context(), pki.CAs)
	assert.Assert(t, fail.KindOf(err) == fail.Refused)
	assert.ErrorContains(t, err, "encryption key has not finished")
}

func TestAnExpiredCAIsReplacedInOneStage(t *testing.T) {
	isolate(t)
	rapid.Check(t, func(r *rapid.T) {
		dir, file := t.TempDir(), drawFile(r)
		create(r, dir, file)
		seen := asApplied(r, dir, file)
		c := open(r, dir, file)
		defer c.Close()
		old := c.ledger.read().Secrets
		c.skip(11 * 365 * 24 * time.Hour)
		secrets, err := c.rotationStart(pki.CAs)
		assert.NilError(r, err)
		stages := c.rotationStages(c.shape(), secrets)
		assert.Equal(r, len(stages), 1)
		p := planHealthy(r, c, seen, stages...)
		assert.Assert(r, strings.Contains(fmt.Sprint(p.Warnings), "restart on all nodes together"))
		runSteps(r, p, "drop:"+recordStep, "drop:"+certificatesStep, "drop:cluster/rotated")
		now := c.ledger.read().Secrets
		assert.Assert(r, now.Rotation == nil && now.Bridges == "" && !pki.Holds(now.Trusted(pki.ClusterCA), old.Cluster.Cert))
	})
}

func TestNoRotationStandsInTheWayOfReplacingAnExpiredCA(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, threeNodes)
	c := open(t, dir, threeNodes)
	defer c.Close()
	original := c.ledger.read().Secrets
	c.skip(11 * 365 * 24 * time.Hour)
	_, err := c.PlanRenewal(t.Context())
	assert.ErrorContains(t, err, "a CA has expired")
	for _, kind := range []pki.Kind{pki.ServiceAccount, pki.Encryption} {
		assert.NilError(t, c.ledger.write(t.Context(), func(r *record) { r.Secrets = original }))
		_, err := c.rotationStart(kind)
		assert.ErrorContains(t, err, "a CA has expired")
		assert.Equal(t, fail.KindOf(err), fail.Refused)

		stopped, err := original.Rotate(kind, c.config.PKI, time.Now())
		assert.NilError(t, err)
		for ; stopped.Rotation != nil; stopped = stopped.Advance() {
			assert.NilError(t, c.ledger.write(t.Context(), func(r *record) { r.Secrets = stopped }))
			next, err := c.rotationStart(pki.CAs)
			assert.NilError(t, err)
			assert.Assert(t, !next.ExpiredCA(c.options.Now()))
			assert.Assert(t, next.EncryptionKey == stopped.EncryptionKey && next.ServiceAccountKey == stopped.ServiceAccountKey)
			rewritten := kind == pki.Encryption && stopped.Rotation.Stage == pki.Drop
			assert.Equal(t, slices.Contains(next.EncryptionKeys(), original.EncryptionKey), !rewritten)
		}
	}
}

func TestAWorkerThatHasGoneDoesNotHoldUpRenewalAfterExpiry(t *testing.T) {
	isolate(t)
	for _, distribution := range []string{"plain", "kubeadm"} {
		dir := t.TempDir()
		file := "kubernetes: {distribution: " + distribution + "}\n" +
			"pools: [{name: cp, count: 3, roles: [control-plane, etcd, worker]}, {name: extra, count: 0, roles: [worker]}]\n"
		create(t, dir, file)
		seen := asApplied(t, dir, file)
		c := open(t, dir, file)
		t.Cleanup(c.Close)
		// No control plane runs to relay to it.
		joined := joinedRecord{Pool: "extra", Address: "192.0.2.9"}
		c.adopted["gone"] = adoptee{joined}
		c.routeAccess(nil)
		assert.NilError(t, c.ledger.write(t.Context(), func(r *record) {
			r.Nodes["gone"] = nodeRecord{Roles: []config.Role{config.Worker}, Joined: joined}
		}))
		at, err := c.standstill(t.Context())
		assert.NilError(t, err)
		c.spareSilentWorkers(t.Context(), &at)
		assert.Equal(t, len(at.stage.layout.Nodes), 4)

		c.skip(400 * 24 * time.Hour)
		c.spareSilentWorkers(t.Context(), &at)
		assert.Assert(t, strings.Contains(fmt.Sprint(at.warnings), "gone does not answer"))
		p := planHealthy(t, c, seen, at.stage)
		assert.Assert(t, orderOf(p)[renewedStep][nodeStep("cp-3", distro.APIServer)])
		for _, step := range p.Steps {
			assert.Assert(t, step.Node != "gone" && step.ID != recordStep, "%s: %v", step.ID, step.Changes)
		}
	}
}

func TestKeysDoNotChangeAlongWithOtherEdits(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	const workers = "pools: [{name: cp, roles: [control-plane, etcd]}, {name: w, count: %d, roles: [worker]}]\n"
	create(t, dir, fmt.Sprintf(workers, 2))
	for want, file := range map[string]string{
		"adding w-3":     fmt.Sprintf(workers, 3),
		"removing w-2":   fmt.Sprintf(workers, 1),
		"other versions": fmt.Sprintf(workers, 2) + "kubernetes: {components: {runc: 1.2.1}}",
	} {
		c := open(t, dir, file)
		_, renewal := c.PlanRenewal(t.Context())
		_, rotation := c.PlanRotation(t.Context(), pki.CAs)
		c.Close()
		for _, err := range []error{renewal, rotation} {
			assert.ErrorContains(t, err, "not applied: "+want)
			assert.Equal(t, fail.KindOf(err), fail.Refused)
		}
	}
	c := open(t, dir, fmt.Sprintf(workers, 2)+"kubernetes: {extraArgs: {apiServer: {encryption-provider-config: /etc/own.yaml}}}")
	defer c.Close()
	_, err := c.PlanRotation(t.Context(), pki.Encryption)
	assert.ErrorContains(t, err, "would not follow")

	assert.NilError(t, c.ledger.write(t.Context(), func(r *record) { r.Upgrade = r.progress() }))
	_, err = c.PlanRotation(t.Context(), pki.CAs)
	assert.ErrorContains(t, err, "upgrade is unfinished")
}

func TestStatusWarnsInProportionToALifetime(t *testing.T) {
	isolate(t)
	const day = 24 * time.Hour
	for _, test := range []struct {
		validity         string
		age              time.Duration
		warning, problem string
	}{
		{"3h", time.Hour, "", ""},
		{"3h", 130 * time.Minute, "certs renew", ""},
		{"3h", 4 * time.Hour, "", "expired; slipway apply or slipway certs renew"},
		{"8760h", 240 * day, "", ""},
		{"8760h", 250 * day, "expires in 114 days", ""},
		{"99999h", 3000 * day, "", ""},
		{"99999h", 3400 * day, "rotate ca", ""},
		{"99999h", 3700 * day, "", "expired; slipway rotate ca"},
	} {
		dir, file := t.TempDir(), "pki: {validity: "+test.validity+"}"
		create(t, dir, file)
		c := open(t, dir, file)
		certificates, err := c.Certificates()
		c.Close()
		assert.NilError(t, err)
		var status Status
		status.noteExpiry(certificates, time.Now().Add(test.age))
		for _, said := range [][2]string{{strings.Join(status.Warnings, ""), test.warning}, {strings.Join(status.Problems, ""), test.problem}} {
			assert.Check(t, (said[0] == "") == (said[1] == "") && strings.Contains(said[0], said[1]), "%+v: %q", test, said[0])
		}
	}
}
