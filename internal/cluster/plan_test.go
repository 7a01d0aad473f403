package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/plan"
)

func drawFile(t *rapid.T) string {
	roles := rapid.SampledFrom([][]string{
		{"control-plane, etcd, worker"}, {"control-plane, etcd", "worker"}, {"control-plane", "etcd", "worker"}, {"control-plane, worker", "etcd, worker"},
	}).Draw(t, "roles")
	file := "kubernetes: {distribution: " + rapid.SampledFrom([]string{"plain", "kubeadm"}).Draw(t, "distribution") + "}\n"
	file += "network: {cni: " + rapid.SampledFrom([]string{"builtin", "none"}).Draw(t, "cni") + "}\npools:\n"
	for i, pool := range rapid.Permutation(roles).Draw(t, "order") {
		file += fmt.Sprintf("- {name: p%d, roles: [%s], count: %d}\n", i, pool, rapid.IntRange(1, 3).Draw(t, "count"))
	}
	return file
}

// order holds, for each step, all that must finish before it, directly or not.
type order map[string]map[string]bool

func orderOf(p *plan.Plan) order {
	direct, all := map[string][]string{}, order{}
	for _, step := range p.Steps {
		direct[step.ID] = step.After
	}
	for id, queue := range direct {
		all[id] = map[string]bool{}
		for queue = slices.Clone(queue); len(queue) > 0; queue = queue[1:] {
			if !all[id][queue[0]] {
				all[id][queue[0]] = true
				queue = append(queue, direct[queue[0]]...)
			}
		}
	}
	return all
}

// demand checks the order of those steps that are in the plan.
func (o order) demand(t *rapid.T, later string, earlier ...string) {
	for _, id := range earlier {
		assert.Assert(t, o[later] == nil || o[id] == nil || id == later || o[later][id], "%s does not wait for %s", later, id)
	}
}

func TestNewClusterStartsNothingBeforeWhatItNeeds(t *testing.T) {
	isolate(t)
	rapid.Check(t, func(r *rapid.T) {
		file, fingerprints := drawFile(r), map[string]bool{}
		for range 2 {
			c := open(r, t.TempDir(), file)
			p, err := c.Plan(t.Context())
			c.Close()
			assert.NilError(r, err)
			fingerprints[p.Document().Fingerprint] = true
			o := orderOf(p)
			for _, step := range p.Steps {
				o.demand(r, step.ID, recordStep)
				if o.demand(r, finalCopyStep, step.ID); step.ID != finalCopyStep {
					o.demand(r, readyStep, step.ID)
				}
				if strings.HasPrefix(step.ID, "node/") && !prepares(step) {
					assert.Assert(r, o[step.ID][earlyCopyStep], "%s may get a key that recover cannot find", step.ID)
				}
				if step.Node != "" && step.ID != registerStep(step.Node) {
					o.demand(r, step.ID, certificatesStep, infra.MachineStep(step.Node), step.ID+"/send")
				}
			}
			for _, n := range c.config.Nodes() {
				at := func(part string) string { return nodeStep(n.Name, part) }
				assert.Equal(r, o[at(distro.Etcd)] != nil, n.Has(config.Etcd))
				o.demand(r, at(distro.Kubelet), at("containerd"), at("images"), at("network"))
				// Under kubeadm, a control plane's kubelet starts the API that it would be registered with.
				if !o[at(distro.APIServer)][at(distro.Kubelet)] {
					o.demand(r, at(distro.Kubelet), at("register"))
				}
				o.demand(r, at("kube-scheduler"), at(distro.APIServer))
				for _, peer := range c.config.Nodes() {
					o.demand(r, at(distro.APIServer), nodeStep(peer.Name, distro.Etcd))
					assert.Assert(r, !o[at(distro.Etcd)][nodeStep(peer.Name, distro.Etcd)], "founding members need each other for quorum")
				}
			}
		}
		assert.Equal(r, len(fingerprints), 1, "the same file gave different plans")
	})
}

func TestDriftIsRepairedWithoutLosingService(t *testing.T) {
	isolate(t)
	rapid.Check(t, func(r *rapid.T) {
		dir, file := t.TempDir(), drawFile(r)
		create(r, dir, file)
		c := open(r, dir, file)
		defer c.Close()
		drifts := map[string]condition{}
		p, result, err := planRunning(r, c, func(m *member, s node.Service) condition {
			id := nodeStep(m.Name, s.Name)
			if drifts[id] = intact; s.Unit+s.Pod != "" {
				drifts[id] = rapid.SampledFrom([]condition{intact, edited, stopped}).Draw(r, id)
			}
			return drifts[id]
		})
		assert.NilError(r, err)
		o := orderOf(result)
		for id, d := range drifts {
			assert.Equal(r, o[id] != nil, d != intact, id)
		}
		for _, step := range result.Steps {
			if !slices.Contains(step.Changes, plan.Change{Action: plan.Restart, Subject: distro.APIServer, Detail: "stopped while etcd restarts"}) {
				continue
			}
			assert.Assert(r, drifts[step.ID] == edited && drifts[nodeStep(step.Node, distro.APIServer)] != stopped, step.ID)
			for _, user := range []string{distro.APIServer, "kube-scheduler", "kube-controller-manager"} {
				o.demand(r, nodeStep(step.Node, user), step.ID)
			}
		}
		for _, service := range []string{distro.Etcd, distro.APIServer} {
			for _, a := range p.members {
				for _, b := range p.members {
					one, other := nodeStep(a.Name, service), nodeStep(b.Name, service)
					switch {
					case a == b:
					case drifts[one] == edited && drifts[other] == edited:
						assert.Assert(r, o[one][other] || o[other][one], "%s and %s restart together", one, other)
					case drifts[one] == edited:
						o.demand(r, one, other)
					case drifts[one] == stopped:
						assert.Assert(r, !o[one][other], "%s is down, yet waits for %s", one, other)
					}
				}
			}
		}
	})
}

func TestPlanAndRenderHoldNoKey(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, "")
	c := open(t, dir, "")
	defer c.Close()
	// With no data to lose, the plan writes every file anew from the real keys.
	assert.NilError(t, c.ledger.write(t.Context(), func(r *record) {
		n := r.Nodes["node-1"]
		n.HoldsData = false
		r.Nodes["node-1"] = n
	}))
	p, err := c.Plan(t.Context())
	assert.NilError(t, err)
	files, err := c.Render(t.Context())
	assert.NilError(t, err)
	// This is before any redaction.
	shown := fmt.Sprintf("%s", files)
	for _, step := range p.Steps {
		shown += fmt.Sprint(step.Changes)
	}
	assert.Assert(t, strings.Contains(shown, "encryption.yaml"))
	assert.Assert(t, !strings.Contains(shown, "PRIVATE KEY") && !strings.Contains(shown, c.ledger.read().Secrets.EncryptionKey))
}

func TestASavedPlanHoldsInAnotherCheckoutWithTheSameSecrets(t *testing.T) {
	isolate(t)
	fingerprint := func(secret string) string {
		dir := t.TempDir()
		assert.NilError(t, os.WriteFile(filepath.Join(dir, "secret"), []byte(secret), 0o600))
		c := open(t, dir, `registries: [{host: example.com, username: a, password: {file: secret}}]
proxy: {url: 'http://example.com', username: a, password: {file: secret}}
pools: [{name: all, roles: [control-plane, etcd], files: [{path: /etc/a, from: {file: secret}}]}]`)
		defer c.Close()
		p, err := c.Plan(t.Context())
		assert.NilError(t, err)
		return p.Document().Fingerprint
	}
	assert.Equal(t, fingerprint("one"), fingerprint("one"))
	assert.Assert(t, fingerprint("one") != fingerprint("two"))
}

func TestAClusterThatWasNeverSeenReadyIsAwaitedAfterItsAddons(t *testing.T) {
	isolate(t)
	dir, file := t.TempDir(), "pools: [{name: all, roles: [control-plane, etcd, worker]}]\naddons: [{name: own, manifests: [own.yaml]}]\n"
	assert.NilError(t, os.WriteFile(filepath.Join(dir, "own.yaml"), []byte("{apiVersion: v1, kind: Namespace, metadata: {name: own}}"), 0o644))
	create(t, dir, file)
	c := open(t, dir, file)
	defer c.Close()
	p, _, err := planRunning(t, c, func(*member, node.Service) condition { return intact })
	assert.NilError(t, err)

	left := &plan.Plan{Steps: p.readySteps(nil)}
	assert.NilError(t, c.appendAddons(t.Context(), left, p, p.draft.Versions.Kubernetes, gitAccess{}))
	assert.Check(t, orderOf(left)[readyStep]["addon/own"])

	assert.NilError(t, p.settle(t.Context()))
	p.before = c.ledger.read()
	assert.Check(t, p.readySteps(nil) == nil)
}
