package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/etcd"
	"slipway/internal/fail"
	"slipway/internal/hostinfo"
	"slipway/internal/infra"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/preflight"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

// Removals looks at each of the recorded nodes that are to be removed. layout is the one that the others are described by.
func (o *Observer) Removals(ctx context.Context, inv *model.Inventory, layout *infra.Layout, names []string) (model.Removals, error) {
	nodes, failures := wait.Map(names, func(name string) (*model.Removal, error) { return o.removal(ctx, inv, layout, name) })
	if err := errors.Join(failures...); err != nil {
		return model.Removals{}, err
	}
	return model.Removals{Nodes: nodes, Claims: o.claims(ctx, inv, names)}, nil
}

func (o *Observer) removal(ctx context.Context, inv *model.Inventory, layout *infra.Layout, name string) (*model.Removal, error) {
	st, machine := inv.State, layout.Machines[name]
	r := &model.Removal{
		Node: st.AsRecorded(name), UserOwned: layout.UserOwned, HasKubelet: o.Spec.HasKubelet(st.Nodes[name].Roles),
		Returns: inv.Provided.Has(name), DeleteMachine: machine.Removal, Unreachable: o.WhyUnreachable(ctx, name, machine),
	}
	if r.Unreachable != nil && machine.Status == infra.Running && machine.BehindBastion && !layout.UserOwned {
		if err := o.checkBastion(ctx, name); err != nil {
			return nil, err
		}
	}
	if r.Unreachable != nil && o.wouldRejoinEtcd(ctx, st, r) {
		return nil, refuseRunningMember(st, r)
	}
	if r.Unreachable != nil || st.Secrets == nil {
		return r, nil
	}
	r.Works = !st.Nodes[name].HalfRemoved
	if r.Works && r.Has(config.Etcd) {
		_, err := o.Remote.EtcdStatus(ctx, name)
		r.Works = err == nil && st.Nodes[name].HoldsData
	}
	var err error
	r.Server, err = o.serverOf(inv, layout, r)
	return r, err
}

// wouldRejoinEtcd reports whether a node that slipway cannot log in to runs a member that joins by itself.
// It asks the other members' machines to dial that member's peer port.
func (o *Observer) wouldRejoinEtcd(ctx context.Context, st *record.State, r *model.Removal) bool {
	if errors.Is(r.Unreachable, model.ErrNotRunning) || !r.Has(config.Etcd) || !o.Spec.Distro.Etcd().JoinsItself() {
		return false
	}
	peerPort := net.JoinHostPort(st.Infra.Machines[r.Name].PrivateAddress, strconv.Itoa(distro.EtcdPeerPort))
	var dials []preflight.Dial
	for _, other := range st.With(config.Etcd) {
		if other != r.Name {
			dials = append(dials, preflight.Dial{From: other, Address: peerPort})
		}
	}
	return slices.ContainsFunc(o.Dial(ctx, dials), func(d preflight.Dial) bool { return d.Err == nil })
}

// refuseRunningMember advises powering the machine off only if etcd has quorum without it.
func refuseRunningMember(st *record.State, r *model.Removal) error {
	const text = "slipway cannot log in to %s to stop its server, which would join etcd again once its member was removed (%s)"
	refusal := fail.Refused.Errorf(text, r.Name, fail.Headline(r.Unreachable))
	members := len(st.With(config.Etcd))
	if members-1 < etcd.Majority(members) {
		return refusal.Then("repair SSH there, and leave the machine on, since etcd has no quorum without it")
	}
	return refusal.Then("repair SSH there; or else run kubectl drain %s, and power the machine off", r.Name)
}

// WhyUnreachable returns nil if slipway can log in to the machine within a few seconds.
func (o *Observer) WhyUnreachable(ctx context.Context, name string, machine infra.Machine) error {
	switch machine.Status {
	case infra.Running:
		return o.Remote.AwaitLogin(ctx, name, remote.QuickLogin)
	case infra.Unusable:
		return machine.Trouble
	case infra.Unpinned:
		return errors.New("its host key is not recorded")
	}
	return model.ErrNotRunning
}

// checkBastion refuses if the bastion does not answer, since a healthy node behind it would be taken for dead.
func (o *Observer) checkBastion(ctx context.Context, behind string) error {
	err := o.Remote.Host(infra.Bastion).Connect(ctx)
	if err == nil {
		return nil
	}
	const text = "slipway cannot tell whether %s is alive, because the bastion does not answer: %s"
	return fail.Refused.Errorf(text, behind, fail.Headline(err)).
		Then("run slipway apply, which repairs a bastion that is stopped or deleted; delete one that hangs in the cloud's console first")
}

// serverOf returns the service that must stop before the node leaves etcd, or nil.
func (o *Observer) serverOf(inv *model.Inventory, layout *infra.Layout, r *model.Removal) (*node.Service, error) {
	wouldRejoin := r.Has(config.Etcd) && o.Spec.Distro.Etcd().JoinsItself()
	if !r.Has(config.ControlPlane) && !wouldRejoin {
		return nil, nil
	}
	address := layout.Machines[r.Name].PrivateAddress
	described := &distro.Node{
		Node: r.Node, PrivateAddress: address, PodRange: inv.State.Nodes[r.Name].PodRange,
		Facts: hostinfo.Typical("amd64", address), KubeletOnEveryNode: o.Spec.Traits.KubeletOnEveryNode,
	}
	draft := model.NewDraft(o.Spec, inv, model.Stage{Layout: layout, Versions: inv.State.Versions})
	services, err := o.Spec.Distro.Services(draft.Final(inv.State, nil), described)
	n := model.Node{Services: services}
	return cmp.Or(n.Service(distro.APIServer), n.Service(distro.Etcd)), err
}

// claims finds the PersistentVolumeClaims with data on the nodes. If the API is down it only warns, since the plan may repair it.
func (o *Observer) claims(ctx context.Context, inv *model.Inventory, names []string) model.Claims {
	st := inv.State
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !o.Spec.HasKubelet(st.Nodes[name].Roles) })
	if len(names) == 0 || !st.HoldsData() {
		return model.Claims{}
	}
	ctx, cancel := context.WithTimeout(ctx, wait.Stretched(ctx, apiLimit))
	defer cancel()
	var found map[string][]kubeobj.LocalClaim
	api, err := o.API(inv)
	if err == nil {
		found, err = api.LocalClaims(ctx, names...)
	}
	claims := model.NewClaims(st, found)
	if err != nil {
		const text = "this plan cannot name the claims whose volumes are on %s: %s"
		claims.Warnings = []string{fmt.Sprintf(text, strings.Join(names, ", "), fail.Headline(err))}
	}
	return claims
}
