package reconcile

// The IDs of the steps that concern the whole cluster. Scripts and saved plans see them, so they never change.
const (
	StateStep        = "cluster/state"
	CertificatesStep = "cluster/certificates"
	ArtifactsStep    = "cluster/artifacts"
	CopyStep         = "cluster/copy"
	FinalCopyStep    = "cluster/copy/final"
	BackupStep       = "cluster/backup"
	ReadyStep        = "cluster/ready"

	renewedStep       = "cluster/renewed"
	rebootsPausedStep = "cluster/reboots-paused"
	restoredStep      = "cluster/restore/finish"
	staleNodesStep    = "cluster/restore/nodes"
	ownPodsStep       = "cluster/restore/addons"
)

// NodeStep is the ID of a step on one node, such as "node/cp-2/etcd".
func NodeStep(node, part string) string { return "node/" + node + "/" + part }

func manifestStep(name string) string { return "addon/" + name }

// idIf returns a list with the ID if the plan has that step, and otherwise nil. The result goes in another step's After.
//
// A stage has only the steps that it needs, and waiting for a step that is not in the plan is an error.
// So each kind of step has a method such as inspectID, which decides both whether it is made and whether it is waited for.
func idIf(planned bool, id string) []string {
	if !planned {
		return nil
	}
	return []string{id}
}

// again is the advice for a step that has failed.
func again(remedy string) string { return remedy + ", then run the command again" }

// seeStatus is the advice for a step that fails when something else is unhealthy.
var seeStatus = again("see slipway status")

// CheckWritable is the advice for a step that only saves the state.
func CheckWritable(stateLocation string) string {
	return "check that " + stateLocation + " can be written"
}
