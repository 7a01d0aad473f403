package model

import (
	"strings"

	"slipway/internal/distro/base"
	"slipway/internal/fail"
	"slipway/internal/node"
	"slipway/internal/record"
)

// CheckData keeps etcd from starting without the data that it once held.
// A blank member breaks the others' trust in its votes, and a blank majority would be a new cluster.
func (t *Transition) CheckData(n *Node, services []node.Service, seen *node.Observed) error {
	// A restore and a new learner replace whatever data there is.
	if t.Stage.Restore != nil || t.JoinsEtcd(n) {
		return nil
	}
	return LostData(n.Name, t.Before.Nodes[n.Name], services, seen)
}

// LostData returns an error if the node's etcd member has held data, and that data is not there.
func LostData(name string, recorded record.Node, services []node.Service, seen *node.Observed) error {
	const otherwise = "if it is lost for good, run slipway replace %s while most members are healthy, or else slipway restore"
	for i := range services {
		s := &services[i]
		switch {
		case s.Data == "":
		case !seen.HoldsData(s) && (recorded.HoldsData || seen.MissesData()):
			return fail.Refused.Errorf("the data of etcd (%s) is gone, and slipway will not start it empty", s.Data).
				Then("put its disk or its data back, and etcd starts by itself; "+otherwise, name)
		case seen.MissesData():
			accept := strings.Join(base.AcceptEtcdData(s.Data), " ")
			return fail.Refused.Errorf("the data of etcd is gone: %s holds other data, or an older copy", s.Data).
				Then("put its disk back, and etcd starts by itself; "+otherwise+
					"; if you put that data there yourself, run slipway ssh %[1]s -- %s", name, accept)
		}
	}
	return nil
}
