package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/distro/base"
	"slipway/internal/kubeobj"
	"slipway/internal/pki"
)

// This is what the kubelets, the controller manager and the scheduler do with the API.

const (
	secretsFolder = "/registry/secrets/"
	// replicas is the size of the one workload that every cluster has.
	replicas = 3

	leaseDuration = 15 * time.Second
	leaseRenewal  = 2 * time.Second
	// nodeGracePeriod is how long a Node stays Ready after its kubelet has gone silent.
	nodeGracePeriod = 50 * time.Second
	// podToleration is how long a pod stays on a Node whose kubelet is silent.
	podToleration = 5 * time.Minute
)

var electedComponents = []string{controllerManager, scheduler}

// database is all that Kubernetes keeps in etcd.
type database struct {
	Revision int64
	Nodes    map[string]*kubeobj.Node
	// Heartbeats holds the time at which each Node's lease was last renewed.
	Heartbeats map[string]time.Time
	Leases     map[string]*lease
	Pods       []*pod
	// Drains holds how many pods were ready before each drain that is not over.
	Drains         map[string]int
	DrainObstacles []kubeobj.DrainObstacle
	Objects        map[string]*object
	Tokens         []kubeobj.Token
	// Secrets holds the start of each one's ciphertext, which names its key, by NAMESPACE/NAME.
	Secrets map[string]string
	// PublishedCAs is the content of kube-root-ca.crt.
	PublishedCAs string
	Addons       map[string]installedAddon
	RKE2Keys     rke2Keys
}

type lease struct {
	// Holder is the machine's name and the process's ID.
	Holder            string
	Acquired, Renewed time.Time
	holder            *daemon
}

// pod is one replica of the workload.
type pod struct {
	// Node is empty until it is scheduled.
	Node    string
	ReadyAt time.Time
	// StopsAt is set once it has been evicted.
	StopsAt time.Time
}

func newDatabase() *database {
	return &database{
		Revision: 1, Nodes: map[string]*kubeobj.Node{}, Heartbeats: map[string]time.Time{},
		Leases: map[string]*lease{controllerManager: {}, scheduler: {}}, Drains: map[string]int{},
		Objects: map[string]*object{}, Secrets: map[string]string{}, Addons: map[string]installedAddon{},
	}
}

func (db *database) clone() *database {
	clone := &database{}
	encoded, err := json.Marshal(db)
	if err == nil {
		err = json.Unmarshal(encoded, clone)
	}
	if err != nil {
		panic(err)
	}
	return clone
}

func (w *World) runKubernetes(cluster *etcdCluster) {
	// Under an alarm nobody can renew a lease, or write anything else.
	if cluster.leader == nil || len(cluster.alarms) > 0 {
		return
	}
	var controlPlanes []*Machine
	for _, m := range w.machines {
		if m.etcdBehindAPI() == cluster {
			controlPlanes = append(controlPlanes, m)
		}
	}
	if controlPlanes == nil {
		return
	}
	db := cluster.Data
	if len(db.Secrets) == 0 {
		db.Secrets["default/password"] = controlPlanes[0].daemons[apiServer].secretKeys[0]
	}
	for _, m := range w.machines {
		if !m.healthy(kubelet) {
			continue
		}
		if server := m.reachableAPI(); slices.Contains(controlPlanes, server) {
			m.reportStatus(db, server)
		}
	}
	if leader := w.elect(db.Leases[controllerManager], controllerManager, controlPlanes); leader != nil {
		db.PublishedCAs = leader.files[rootCAPath].text()
		w.controlNodes(db)
		w.controlPods(db)
	}
	if w.elect(db.Leases[scheduler], scheduler, controlPlanes) != nil {
		w.schedulePods(db)
	}
}

var rootCAPath = base.CAPath(pki.ClusterCA)

// elect returns the process that leads, or nil. A lease whose holder has gone must run out first.
func (w *World) elect(l *lease, component string, controlPlanes []*Machine) *daemon {
	var candidate *Machine
	for _, m := range controlPlanes {
		if !m.healthy(component) {
			continue
		}
		if m.daemons[component] == l.holder {
			if w.now.Sub(l.Renewed) >= leaseRenewal {
				l.Renewed = w.now
			}
			return l.holder
		}
		candidate = m
	}
	if candidate == nil || l.Holder != "" && w.now.Sub(l.Renewed) < leaseDuration {
		return nil
	}
	d := candidate.daemons[component]
	*l = lease{Holder: fmt.Sprintf("%s_%d", candidate.name(), d.pid), Acquired: w.now, Renewed: w.now, holder: d}
	return d
}

var taintFlag = regexp.MustCompile(`([\w./-]+)=([\w-]*):(NoSchedule|NoExecute|PreferNoSchedule)`)

// reportStatus is a kubelet's heartbeat. It makes its Node only once in its life, so one that is deleted stays so.
func (m *Machine) reportStatus(db *database, server *Machine) {
	d := m.daemons[kubelet]
	name := m.name()
	if !d.registered && db.Nodes[name] == nil {
		node := &kubeobj.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
		for _, taint := range taintFlag.FindAllStringSubmatch(d.settings, -1) {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: taint[1], Value: taint[2], Effect: corev1.TaintEffect(taint[3])})
		}
		db.Nodes[name] = node
	}
	if !d.registered {
		d.registered = true
		d.tokenSigner = server.daemons[apiServer].files[base.ServiceAccountKeyPath]
	}
	node := db.Nodes[name]
	if node == nil {
		return
	}
	db.Heartbeats[name] = m.world.now
	if strings.TrimPrefix(node.Status.NodeInfo.KubeletVersion, "v") != d.version {
		node.Status.NodeInfo.KubeletVersion = "v" + d.version
		node.Status.DaemonEndpoints.KubeletEndpoint.Port = kubeletPort
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.hardware.Address}}
	}
	m.reportAddress(node)
	if m.hasPodNetwork(db) {
		setReady(node, corev1.ConditionTrue, "")
	} else {
		setReady(node, corev1.ConditionFalse, "container runtime network not ready: NetworkPluginNotReady")
	}
}

const builtinNetworkConfig = "/etc/cni/net.d/10-slipway.conflist"

func (m *Machine) hasPodNetwork(db *database) bool {
	if m.disk.Files[builtinNetworkConfig] != nil || m.daemons[rke2Supervisor] != nil {
		return true
	}
	for _, each := range db.Addons {
		if each.Essential {
			return true
		}
	}
	return false
}

func setReady(node *kubeobj.Node, status corev1.ConditionStatus, message string) {
	if len(node.Status.Conditions) == 0 || node.Status.Conditions[0].Status != status {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, Message: message}}
	}
}

// isReady takes nil for a Node that does not exist.
func isReady(node *kubeobj.Node) bool {
	return node != nil && len(node.Status.Conditions) > 0 && node.Status.Conditions[0].Status == corev1.ConditionTrue
}

// controlNodes marks the silent Nodes. A new leader gives each of them the whole grace period again.
func (w *World) controlNodes(db *database) {
	if w.now.Sub(db.Leases[controllerManager].Acquired) < nodeGracePeriod {
		return
	}
	for name, node := range db.Nodes {
		if w.now.Sub(db.Heartbeats[name]) > nodeGracePeriod {
			setReady(node, corev1.ConditionUnknown, "Kubelet stopped posting node status.")
		}
	}
}

// controlPods removes the pods that have ended, and makes others. An evicted pod ends only if its kubelet says so.
func (w *World) controlPods(db *database) {
	db.Pods = slices.DeleteFunc(db.Pods, func(p *pod) bool {
		if p.Node == "" {
			return false
		}
		heard := db.Heartbeats[p.Node]
		stopped := !p.StopsAt.IsZero() && heard.After(p.StopsAt)
		return stopped || db.Nodes[p.Node] == nil || w.now.Sub(heard) > podToleration
	})
	wanted := replicas
	for _, p := range db.Pods {
		if p.StopsAt.IsZero() {
			wanted--
		}
	}
	for range wanted {
		db.Pods = append(db.Pods, &pod{})
	}
}

func (w *World) schedulePods(db *database) {
	for _, p := range db.Pods {
		if p.Node == "" {
			p.Node = db.emptiestNode()
			p.ReadyAt = w.soon(time.Second, 4*time.Second, p.Node)
		}
	}
}

// emptiestNode returns "" if no Node takes pods.
func (db *database) emptiestNode() string {
	best := ""
	for name, node := range db.Nodes {
		if !isReady(node) || node.Spec.Unschedulable || len(node.Spec.Taints) > 0 {
			continue
		}
		if best == "" || cmp.Or(len(db.podsOn(name))-len(db.podsOn(best)), strings.Compare(name, best)) < 0 {
			best = name
		}
	}
	return best
}

func (db *database) podsOn(name string) []*pod {
	return slices.DeleteFunc(slices.Clone(db.Pods), func(p *pod) bool { return p.Node != name })
}

func (db *database) readyPods(now time.Time) int {
	ready := 0
	for _, p := range db.Pods {
		if p.StopsAt.IsZero() && now.After(p.ReadyAt) && isReady(db.Nodes[p.Node]) {
			ready++
		}
	}
	return ready
}
