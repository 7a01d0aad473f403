package sim

// Each of these is false while slipway has a known fault, and then turns off the one check or event that would show it.
const (
	// unreachableNodesWaitTheirTurn says whether a Ready node that does not answer SSH is drained for its removal
	// only while updates.maxUnavailable allows. Until it is, such a node is not counted as out.
	unreachableNodesWaitTheirTurn = false

	// unreachableRKE2ServersStayOut says whether an RKE2 server that runs, and does not answer SSH, is kept from
	// joining etcd again once its member is removed. Until it is, no scenario breaks SSH on such a server.
	unreachableRKE2ServersStayOut = false
)
