package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/kube"
	"slipway/internal/node"
	"slipway/internal/plan"
)

const (
	staleNodesStep = "cluster/restore/nodes"
	restoredStep   = "cluster/restore/finish"
	freshPodsStep  = "cluster/restore/addons"
)

// weave puts the restore's own steps into an ordinary plan, which then brings the cluster up on the new data.
func (re *restoration) weave(ctx context.Context, result *plan.Plan) error {
	early, late, err := re.trialSteps(ctx)
	if err != nil {
		return err
	}
	removals := re.abandonSteps(ctx, result)
	outage := &plan.Plan{}
	for _, phase := range [][]plan.Step{late, removals, re.stopSteps(), re.placeSteps()} {
		outage.AddStage("", phase...)
	}
	for i := range outage.Steps {
		// Nothing stops while a program that the cluster will need is still to arrive.
		outage.Steps[i].After = append(outage.Steps[i].After, earlyCopyStep, artifactsStep)
	}
	var before, after, last []plan.Step
	for _, step := range result.Steps {
		switch {
		case step.ID == readyStep || step.ID == finalCopyStep:
			step.After = append(step.After, restoredStep)
			last = append(last, step)
		case !precedesOutage(step):
			step.After = append(step.After, plan.IDs(outage.Steps)...)
			if m := re.member(step.Node); step.ID == registerStep(step.Node) || m != nil && m.Supervised && m.onlyWorks() && step.ID == m.step(distro.Kubelet) {
				step.After = append(step.After, staleNodesStep)
			}
			after = append(after, step)
		default:
			step.After = append(step.After, plan.IDs(early)...)
			before = append(before, step)
		}
	}
	for i := len(late); i < len(outage.Steps); i++ {
		outage.Steps[i].After = append(outage.Steps[i].After, plan.IDs(before)...)
	}
	after = append(after, re.staleNodesStep())
	finish := plan.Step{
		ID: restoredStep, Summary: "mark the restore as done", After: plan.IDs(after),
		Changes: []plan.Change{{Action: plan.Update, Subject: "cluster " + re.Name(), Detail: "open to apply again"}},
		Run:     func(ctx context.Context) error { return re.ledger.write(ctx, func(r *record) { r.Restoring = false }) },
	}
	unfinished := slices.Concat(early, before, outage.Steps, after, []plan.Step{finish})
	for i := range unfinished {
		step := &unfinished[i]
		step.Next = strings.ReplaceAll(step.Next, "apply again", "restore again")
		if step.Next == "" {
			step.Next = "fix the cause, then restore again"
		}
	}
	for i := range last {
		if last[i].ID == readyStep {
			last[i].After = append(last[i].After, freshPodsStep)
		}
	}
	result.Steps = slices.Concat(unfinished, []plan.Step{re.freshPodsStep()}, last)
	return nil
}

// precedesOutage reports whether an ordinary step makes machines, keys or transfers, and so needs no cluster.
func precedesOutage(step plan.Step) bool {
	return prepares(step) || slices.Contains([]string{recordStep, certificatesStep, artifactsStep, earlyCopyStep}, step.ID) ||
		strings.HasPrefix(step.ID, infra.MachineStep("")) || strings.HasPrefix(step.ID, "infra/")
}

func (re *restoration) seed(m *member) node.Seed {
	cluster := &re.draft.Cluster
	return node.Seed{
		DataDir: base.EtcdDataDir, Etcdutl: base.Programs(cluster, m.Node, "etcdutl")[0],
		SHA256: re.file.SHA256, Minor: artifact.Minor(cluster.Versions.Etcd), Revision: re.revision,
		Flags: []string{
			"--name=" + m.Name, "--initial-advertise-peer-urls=" + base.EtcdPeerURL(m.PrivateAddress),
			"--initial-cluster=" + base.EtcdFounding(cluster, m.Node)["initial-cluster"],
			// With a token of its own, the new etcd never takes an old member that comes back for one of its peers.
			fmt.Sprintf("--initial-cluster-token=%s-%d", cluster.UID, re.revision),
		},
	}
}

// trialSteps restore the snapshot on every member. Those that are nodes already go before any other step,
// so that a snapshot which etcd rejects leaves even the state and its copies as they were.
func (re *restoration) trialSteps(ctx context.Context) (early, late []plan.Step, _ error) {
	for _, m := range re.members {
		if !m.Has(config.Etcd) {
			continue
		}
		if m.Supervised && m.Etcd.Joins {
			continue
		}
		step := plan.Step{
			ID: nodeStep(m.Name, "restore/trial"), Node: m.Name, Summary: "restore the snapshot into a new folder",
			Changes: []plan.Change{{Action: plan.Create, Subject: "etcd's new data", Detail: fmt.Sprintf("from a snapshot of %d bytes", re.file.Size)}},
			Next:    "this run has stopped nothing; check the machine's free disk space, or use another backup",
			Run: func(ctx context.Context) error {
				installer := re.installer(m.Name)
				// The program does not stay, so its digest is not recorded.
				if installer.Fetch = re.source.Fetch; re.compresses(m) {
					installer.Pack = re.packer.Pack
				}
				return re.file.WithSnapshot(func(snapshot io.Reader) error { return re.seed(m).Prepare(ctx, installer, snapshot) })
			},
		}
		if m.Supervised {
			step.Summary, step.Changes[0].Subject = "send the snapshot", "copy of the data"
			step.Run = func(ctx context.Context) error {
				return re.file.WithSnapshot(func(snapshot io.Reader) error {
					return re.conn(m.Name).Run(ctx, re.supervisor.Receive(snapshot, re.file.SHA256))
				})
			}
		} else if err := re.source.Check(ctx, re.seed(m).Etcdutl.Ref); err != nil {
			return nil, nil, fail.Refused.Errorf("%w", err)
		}
		if m.seen != nil && !m.seen.Blank() {
			early = append(early, step)
			continue
		}
		step.After = []string{infra.MachineStep(m.Name), nodeStep(m.Name, "inspect"), nodeStep(m.Name, "claim"), nodeStep(m.Name, "packages")}
		late = append(late, step)
	}
	return early, late, nil
}

// abandonSteps take away the recorded nodes that the file lacks, which would otherwise go on serving the old data.
func (re *restoration) abandonSteps(ctx context.Context, result *plan.Plan) []plan.Step {
	var steps []plan.Step
	for _, name := range slices.Sorted(maps.Keys(re.before.Nodes)) {
		if re.member(name) != nil || re.before.Nodes[name].Joined != (joinedRecord{}) {
			continue
		}
		chain := &plan.Plan{}
		if layout := re.stage.layout; layout.Borrowed && layout.Machines[name].Status == infra.Running && re.awaitLogin(ctx, name, statusPatience) == nil {
			chain.Add(re.uninstallStep(name))
		} else if layout.Borrowed {
			result.Warnings = append(result.Warnings, name+" cannot be cleaned, so it keeps its keys and the old data; make sure that it stays off")
		}
		chain.AddStage("", re.provider.Remove(name)...)
		chain.AddStage("", plan.Step{
			ID: nodeStep(name, "forget"), Node: name, Summary: "delete the node's record",
			Changes: []plan.Change{{Action: plan.Delete, Subject: "node " + name}},
			Run:     func(ctx context.Context) error { return re.ledger.write(ctx, func(r *record) { r.forget(name) }) },
		})
		steps, result.Removes = append(steps, chain.Steps...), append(result.Removes, name)
	}
	return steps
}

// stopSteps stop the controllers too, which would act on the restored data from their old caches.
func (re *restoration) stopSteps() []plan.Step {
	var steps []plan.Step
	for _, m := range re.members {
		if !m.Has(config.ControlPlane) || m.status == infra.Absent {
			continue
		}
		step := plan.Step{
			ID: nodeStep(m.Name, "restore/stop"), Node: m.Name, Summary: "stop the control plane",
			Disruption: "the API is away until the restore ends; pods keep running",
		}
		services := m.servicesWhere(func(s *node.Service) bool {
			return s.Unit+s.Pod != "" && (s.Is(distro.APIServer) || slices.Contains(s.After, distro.APIServer))
		})
		for _, s := range services {
			step.Changes = append(step.Changes, plan.Change{Action: plan.Restart, Subject: s.Name})
		}
		step.Run = func(ctx context.Context) error {
			return each(services, func(s *node.Service) error { return re.installer(m.Name).Stop(ctx, s) })
		}
		steps = append(steps, step)
	}
	return steps
}

func (re *restoration) placeSteps() []plan.Step {
	var steps []plan.Step
	for _, m := range re.members {
		if m.Supervised && !m.onlyWorks() {
			steps = append(steps, re.clearStep(m))
		}
		if !m.Has(config.Etcd) || m.Supervised {
			continue
		}
		step := plan.Step{
			ID: nodeStep(m.Name, "restore/data"), Node: m.Name, Summary: "stop etcd and give it the restored data",
			Changes: []plan.Change{{Action: plan.Update, Subject: base.EtcdDataDir + "/member", Detail: "any old data stays beside it, as member.TIME"}},
			Run: func(ctx context.Context) error {
				if err := re.installer(m.Name).Stop(ctx, m.service(distro.Etcd)); err != nil {
					return err
				}
				return re.seed(m).Place(ctx, re.conn(m.Name))
			},
		}
		if re.inPlace || m.seen != nil && m.seen.HoldsData(m.service(distro.Etcd)) {
			step.Disruption = "all that was written since the snapshot is undone"
		}
		steps = append(steps, step)
	}
	return steps
}

func (re *restoration) staleNodesStep() plan.Step {
	step := plan.Step{
		ID: staleNodesStep, Summary: "delete the snapshot's Nodes that the cluster no longer has",
		Changes: []plan.Change{{Action: plan.Verify, Subject: "Nodes", Detail: plan.Unknown}},
	}
	return re.apiStep(step, "the removal of stale Nodes", func(ctx context.Context, client api) error {
		live, err := client.Nodes(ctx)
		for name, n := range live {
			if re.stale(n) {
				err = errors.Join(err, client.DeleteNode(ctx, name))
			}
		}
		return err
	})
}

// stale reports whether a Node has no machine, or has a pod range that is no longer its own and cannot be edited.
// A worker that joined by itself and was never adopted may well be alive.
func (re *restoration) stale(n *kube.Node) bool {
	m := re.member(n.Name)
	if m == nil || !m.RunsPods() {
		return !re.inPlace || kube.Registered(n)
	}
	if m.Supervised && m.Pool.JoinsItself() && m.status == infra.Absent {
		// The Node's old machine chose its own password, which goes with the Node.
		return true
	}
	return m.PodRange.IsValid() && n.Spec.PodCIDR != "" && n.Spec.PodCIDR != m.PodRange.String()
}

// freshPodsStep also keeps the wait for readiness from believing the statuses in the snapshot.
func (re *restoration) freshPodsStep() plan.Step {
	return plan.Step{
		ID: freshPodsStep, Summary: "restart the cluster's own pods", After: []string{restoredStep},
		Changes: []plan.Change{{Action: plan.Restart, Subject: "slipway's Deployments and DaemonSets"}},
		Next:    "the data is restored; see slipway status",
		Run: func(ctx context.Context) error {
			manifests, err := re.manifests()
			if err != nil {
				return err
			}
			for _, m := range manifests {
				err := re.withAPI(ctx, "the API to restart "+m.Title, func(ctx context.Context, client api) (err error) {
					if i := slices.IndexFunc(manifests, func(other ownManifest) bool { return other.Name == m.After }); i >= 0 {
						if err := manifests[i].healthy(ctx, client.Client); err != nil {
							return err
						}
					}
					for _, object := range m.objects {
						err = errors.Join(err, client.Restart(ctx, object, fmt.Sprint("restore-", re.revision)))
					}
					return err
				})
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
}
