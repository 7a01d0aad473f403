package sim

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/kubeobj"
	"slipway/internal/plan"
)

// invariant is a rule that holds whatever is edited, killed or broken.
type invariant string

const (
	etcdKeepsQuorum  invariant = "etcd keeps its quorum"
	oneEtcdChange    invariant = "etcd changes one member at a time"
	etcdNeverEmpty   invariant = "etcd never starts empty"
	drainedFirst     invariant = "a Ready node is drained before it is removed"
	maxUnavailable   invariant = "no more nodes are out than updates.maxUnavailable allows"
	validPodRanges   invariant = "pod ranges are distinct and inside network.pods"
	versionSkew      invariant = "no kubelet is newer than an API server"
	readableSecrets  invariant = "every API server can read every Secret"
	stampAfterHealth invariant = "a service is stamped only once it is healthy"
	planOnlyReads    invariant = "planning changes nothing"
	withinThePlan    invariant = "the run keeps within the plan"
	noPanic          invariant = "nothing panics or hangs"
	knownOperations  invariant = "the simulator knows every operation"
)

type violation struct {
	invariant invariant
	detail    string
}

// violate notes the first breach of each invariant.
func (w *World) violate(broken invariant, format string, args ...any) {
	if slices.ContainsFunc(w.violations, func(v violation) bool { return v.invariant == broken }) {
		return
	}
	detail := fmt.Sprintf(format, args...)
	w.violations = append(w.violations, violation{broken, detail})
	w.note("BROKEN: %s: %s", broken, detail)
}

func (w *World) requireNoViolation() {
	w.t.Helper()
	if len(w.violations) > 0 {
		first := w.violations[0]
		w.fatalf("broken: %s: %s", first.invariant, first.detail)
	}
}

// disruption is what one run has taken out of service. Only what worked when the run began counts,
// since slipway rightly restarts whatever is down all at once.
type disruption struct {
	// hadQuorum and hadKubelet are as of the start of the run. A quorum that an earlier run is about to end does not count.
	hadQuorum  bool
	hadKubelet map[*Machine]bool

	cordoned        map[string]bool
	stoppedKubelets map[string]*Machine
	stoppedMembers  []*etcdMember
	// changing is the peer URL of the member that was last added, promoted or removed, and changedBy the step that did it.
	changing, changedBy string
}

func (w *World) newDisruption() disruption {
	d := disruption{hadKubelet: map[*Machine]bool{}, cordoned: map[string]bool{}, stoppedKubelets: map[string]*Machine{}}
	for _, m := range w.machines {
		d.hadKubelet[m] = m.healthy(kubelet) && w.hasJoined(m)
		d.hadQuorum = d.hadQuorum || m.healthy(etcdServer) && m.daemons[etcdServer].member.cluster.keepsQuorum()
	}
	return d
}

// hasJoined reports whether slipway has finished taking the machine's Node in.
func (w *World) hasJoined(m *Machine) bool {
	node := w.Node(m.name())
	return node != nil && kubeobj.Registered(node) && !kubeobj.Tainted(node, distro.Unadopted().Key)
}

// mustKeepServing reports whether a command runs that may not take the cluster down.
func (w *World) mustKeepServing() bool { return w.run != nil && !w.run.command.takesDown }

// checkInvariants covers those that time alone can break, as when a kubelet stops a pod whose manifest has gone.
func (w *World) checkInvariants() {
	for _, cluster := range w.etcds {
		hasQuorum := cluster.hasQuorum()
		// With fewer than three members, the plan says that a restart costs the quorum.
		voters, _ := cluster.countVoters(0)
		if cluster.hadQuorum && !hasQuorum && voters >= 3 && w.mustKeepServing() && w.run.disruption.hadQuorum && !w.run.planning {
			w.violate(etcdKeepsQuorum, "most of its %d members are down", voters)
		}
		cluster.hadQuorum = hasQuorum
	}
	if w.mustKeepServing() {
		w.checkUnavailable()
	}
	w.checkSecrets()
}

// noteStop is called before a process ends.
func (w *World) noteStop(m *Machine, component string) {
	if !w.mustKeepServing() || !m.healthy(component) {
		return
	}
	d := &w.run.disruption
	// A node that is taken out of service for good has been drained, and counts as out only in the run that cordoned it.
	step := w.run.step
	isRetired := step != nil && (strings.HasSuffix(step.ID, "/retire") || strings.HasSuffix(step.ID, "/etcd/leave"))
	if component == kubelet && d.hadKubelet[m] && !isRetired {
		d.stoppedKubelets[m.name()] = m
	}
	member := m.daemons[component].member
	if member == nil || member.Learner || !d.hadQuorum || !slices.Contains(member.cluster.Members, member) {
		return
	}
	for _, other := range d.stoppedMembers {
		if other != member && slices.Contains(member.cluster.Members, other) && !other.runsFor(0) {
			w.violate(oneEtcdChange, "etcd stops on %s before it is back on %s", m.name(), other.Name)
		}
	}
	d.stoppedMembers = append(d.stoppedMembers, member)
}

func (w *World) noteCordon(name string) { w.run.disruption.cordoned[name] = true }

// checkUnavailable counts the nodes that the run has cordoned, and those whose kubelets it has stopped.
// A control plane's kubelet may restart beside a worker's, since the limit is one of workers and their pods keep running.
func (w *World) checkUnavailable() {
	d := &w.run.disruption
	limit := w.config.Updates.MaxUnavailable
	if len(d.cordoned)+len(d.stoppedKubelets) < 2 {
		return
	}
	var drained, workers, servers []string
	for name, node := range w.latestEtcd().Data.Nodes {
		m := w.machineNamed(name)
		if m != d.stoppedKubelets[name] || m.healthy(kubelet) {
			delete(d.stoppedKubelets, name)
		}
		if !m.up() {
			continue
		}
		cordoned := d.cordoned[name] && node.Spec.Unschedulable
		if cordoned {
			drained = append(drained, name)
		}
		switch {
		case !cordoned && d.stoppedKubelets[name] == nil:
		case isServer(node):
			servers = append(servers, name)
		default:
			workers = append(workers, name)
		}
	}
	check := func(out []string, limit int) {
		if len(out) > limit {
			slices.Sort(out)
			w.violate(maxUnavailable, "%s are out together", strings.Join(out, " and "))
		}
	}
	check(drained, limit)
	check(workers, limit)
	check(servers, 1)
}

// isServer reports whether the Node is a control plane or an etcd member.
func isServer(node *kubeobj.Node) bool {
	hasRole := func(role config.Role) bool { return metav1.HasLabel(node.ObjectMeta, distro.RolePrefix+string(role)) }
	return hasRole(config.ControlPlane) || hasRole(config.Etcd)
}

// changeMembers makes a change to the member at the peer URL. Even an attempt counts, since etcd refuses only some overlaps.
func (c *etcdCluster) changeMembers(peerURL string, change func() error) error {
	w := c.world
	if w.run == nil || w.run.planning {
		return change()
	}
	d := &w.run.disruption
	stepID := ""
	// A replacement is one step that makes several changes, one after the other.
	if w.run.step != nil && !replacesMachine(w.run.step) {
		stepID = w.run.step.ID
	}
	earlier := c.memberAt(d.changing)
	stillJoining := earlier != nil && earlier.Learner
	stillRunning := d.changedBy != stepID && w.run.running[d.changedBy]
	if d.changing != peerURL && (stillJoining || stillRunning) {
		w.violate(oneEtcdChange, "%s changes before the change to %s has ended", peerURL, d.changing)
	}
	d.changing = peerURL
	d.changedBy = stepID
	err := change()
	if stillJoining && !slices.Contains(c.Members, earlier) {
		w.violate(oneEtcdChange, "the learner %s is removed by the run that added it", earlier.PeerURL)
	}
	if !c.hasQuorum() {
		w.violate(etcdKeepsQuorum, "the change to %s has cost it", peerURL)
	}
	return err
}

// checkNoEtcdYet is called before a member starts a new cluster with no data.
func (w *World) checkNoEtcdYet(m *Machine) {
	for _, other := range w.machines {
		if other.disk.DataLink != 0 {
			w.violate(etcdNeverEmpty, "%s starts a new cluster, though %s has held data", m.name(), other.name())
		}
	}
}

// checkDrained is called before a machine is deleted or cleaned.
func (w *World) checkDrained(m *Machine) {
	latest := w.latestEtcd()
	if !w.mustKeepServing() || latest == nil || !m.up() || w.machineNamed(m.name()) != m {
		return
	}
	node := latest.Data.Nodes[m.name()]
	pods := latest.Data.podsOn(m.name())
	if isReady(node) && (!node.Spec.Unschedulable || len(pods) > 0) {
		w.violate(drainedFirst, "%s is removed with %d pods (cordoned: %t)", m.name(), len(pods), node.Spec.Unschedulable)
	}
}

// checkPodRanges covers the Nodes, and what each machine gives its pods.
func (w *World) checkPodRanges(db *database) {
	holders := map[netip.Prefix]string{}
	for _, name := range slices.Sorted(maps.Keys(db.Nodes)) {
		ranges := []string{db.Nodes[name].Spec.PodCIDR}
		if m := w.machineNamed(name); m.up() {
			subnet, _, _ := strings.Cut(textAfter(m.File(builtinNetworkConfig), `"subnet": `), `"`)
			ranges = append(ranges, subnet)
		}
		for _, text := range slices.DeleteFunc(ranges, func(text string) bool { return text == "" }) {
			podRange, err := netip.ParsePrefix(text)
			if err != nil || !w.config.Network.Pods.Contains(podRange.Addr()) {
				w.violate(validPodRanges, "%s has %s, outside %s", name, text, w.config.Network.Pods)
			}
			if holder := cmp.Or(holders[podRange], name); holder != name {
				w.violate(validPodRanges, "%s and %s both have %s", holder, name, podRange)
			}
			holders[podRange] = name
		}
	}
}

// checkSkew is called when a process starts. An RKE2 server's kubelet is exempt, since it is one program with its API server.
func (w *World) checkSkew() {
	if !w.mustKeepServing() {
		return
	}
	for _, m := range w.machines {
		agent := m.daemons[kubelet]
		if agent == nil || m.disk.Enabled[rke2ServerUnit] {
			continue
		}
		for _, other := range w.machines {
			server := other.daemons[apiServer]
			if server != nil && server.version != agent.version && len(artifact.MinorsAfter(server.version, agent.version)) > 0 {
				const text = "the kubelet on %s is %s, and the API server on %s is %s"
				w.violate(versionSkew, text, m.name(), agent.version, other.name(), server.version)
			}
		}
	}
}

func (w *World) checkSecrets() {
	for _, m := range w.machines {
		cluster := m.etcdBehindAPI()
		if cluster == nil {
			continue
		}
		for name, prefix := range cluster.Data.Secrets {
			if !slices.Contains(m.daemons[apiServer].secretKeys, prefix) {
				w.violate(readableSecrets, "the API server on %s lacks the key of %s", m.name(), name)
			}
		}
	}
}

// checkHealthyBeforeStamp demands that each of the service's processes has been healthy since it started.
func (w *World) checkHealthyBeforeStamp(m *Machine, service string) {
	var components []string
	switch {
	case strings.HasPrefix(service, "rke2-") && m.disk.Services[service].Unit != "":
		components = m.probedRKE2Parts()
	case service == nodeBalancer, m.disk.Files[manifestOf(service)] != nil:
		components = []string{service}
	case m.disk.Services[service].Unit != "" && slices.Contains(unitComponents, service):
		components = []string{service}
	}
	for _, component := range components {
		if d := m.daemons[component]; !m.healthy(component) && (d == nil || !d.wasHealthy) {
			w.violate(stampAfterHealth, "%s is stamped on %s, where %s has not been healthy", service, m.name(), component)
		}
	}
	if service == distro.NetworkService && w.latestEtcd() != nil {
		w.checkPodRanges(w.latestEtcd().Data)
	}
}

// probedRKE2Parts returns those that must have been healthy since RKE2 started. A server that has only etcd may not be
// active until the API servers are, which wait for it, so there a pod that is left from before counts too.
func (m *Machine) probedRKE2Parts() []string {
	d := m.daemons[rke2Supervisor]
	switch {
	case d != nil && d.disables("apiserver"):
		return []string{etcdServer}
	case d == nil || !d.configured:
		return []string{"RKE2's components"}
	case d.unit != rke2ServerUnit:
		return []string{kubelet}
	}
	return []string{apiServer, controllerManager, scheduler, kubelet}
}

// checkMayWrite is called before every write.
func (w *World) checkMayWrite(op operation) {
	if w.run.planning {
		w.violate(planOnlyReads, "%s: %s", op.target, op.name)
	}
}

// unstagedID is the step's ID without the name of its stage.
func unstagedID(step *plan.Step) string { return strings.TrimPrefix(step.ID, step.Stage+":") }

func replacesMachine(step *plan.Step) bool { return unstagedID(step) == "node/"+step.Node+"/replace" }

func hasChange(step *plan.Step, matches func(plan.Change) bool) bool {
	return slices.ContainsFunc(step.Changes, matches)
}

// checkPlanned demands that the step which is running has shown what it does.
func (w *World) checkPlanned(m *Machine, deed string, shown func(*plan.Step) bool) {
	switch step := w.run.step; {
	case step == nil:
		w.violate(withinThePlan, "slipway %s on %s outside any step", deed, m.name())
	case replacesMachine(step) && (step.Node == m.name() || w.run.madeBy[m] == step.ID):
	case !shown(step):
		w.violate(withinThePlan, "step %s %s on %s, and did not show that", step.ID, deed, m.name())
	}
}

// checkServicePlanned is called before a service is installed, restarted or removed.
func (w *World) checkServicePlanned(m *Machine, service string) {
	w.checkPlanned(m, "changes "+service, func(step *plan.Step) bool { return showsService(step, m.name(), service) })
}

// showsService reports whether the step is the service's own, or names the service among its changes.
func showsService(step *plan.Step, node, service string) bool {
	hasSubject := func(subject string) bool {
		return hasChange(step, func(change plan.Change) bool { return change.Subject == subject })
	}
	if replacesMachine(step) {
		return hasSubject(service + " on " + node)
	}
	return step.Node == node && (unstagedID(step) == "node/"+node+"/"+service || hasSubject(service))
}

// checkNodePlanned is for the other work on a node, which any step for that node may do.
func (w *World) checkNodePlanned(m *Machine, deed string) {
	w.checkPlanned(m, deed, func(step *plan.Step) bool {
		namesNode := func(change plan.Change) bool { return strings.HasSuffix(change.Subject, " on "+m.name()) }
		return step.Node == m.name() || replacesMachine(step) && hasChange(step, namesNode)
	})
}

// checkMachinePlanned is called when a machine is made or deleted.
func (w *World) checkMachinePlanned(m *Machine, action plan.Action) {
	shows := func(step *plan.Step) bool {
		// A replacement names the one other machine that it may delete, which is the bastion.
		return hasChange(step, func(change plan.Change) bool {
			return change.Action == action && (step.Node == m.name() || replacesMachine(step) && change.Subject == m.name())
		})
	}
	w.checkPlanned(m, string(action)+"s the machine", func(step *plan.Step) bool {
		if action != plan.Create || !replacesMachine(step) {
			return shows(step)
		}
		// The first replacement brings back all the machines that were dead, ahead of their own steps.
		w.run.madeBy[m] = step.ID
		shown := w.run.plans[len(w.run.plans)-1].Steps
		return slices.ContainsFunc(shown, func(own plan.Step) bool { return replacesMachine(&own) && shows(&own) })
	})
}
