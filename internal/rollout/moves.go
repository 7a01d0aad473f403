package rollout

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/record"
	"slipway/internal/remote"
)

// ClearStrandedPods implements reconcile.Runner.
func (s *Stage) ClearStrandedPods(ctx context.Context, w *model.Work) error {
	command := node.ClearPods(base.StaticPodDir, w.Name, s.t.StrandedPods(w))
	return s.despiteBrokenLinks(w.Name, "static pods", func() error {
		if err := s.Remote.Host(w.Name).Run(ctx, command); err != nil {
			return err
		}
		// A manifest that was as it should be is gone now too, so the node's services are compared again.
		run := s.nodes[w.Name]
		return run.comparing.Do(ctx, func() (err error) {
			run.deltas, err = s.compareAgain(ctx, w)
			return err
		})
	})
}

// RestartHostDaemons implements reconcile.Runner.
func (s *Stage) RestartHostDaemons(ctx context.Context, w *model.Work) error {
	var old []string
	err := s.WithAPI(ctx, "Node "+w.Name+" to have its new address", func(ctx context.Context, server remote.Server) error {
		nodes, err := server.Nodes(ctx)
		if err != nil {
			return err
		}
		if !hasAddress(nodes[w.Name], w.PrivateAddress) {
			return fmt.Errorf("its kubelet has not reported %s", w.PrivateAddress)
		}
		old, err = server.HostDaemons(ctx, w.Name)
		return err
	})
	if err != nil {
		return err
	}
	if err := s.restartKubelet(ctx, w); err != nil {
		return err
	}
	return s.writeToAPI(ctx, "new DaemonSet pods on "+w.Name, func(ctx context.Context, api remote.API) error {
		return api.DeletePods(ctx, w.Name, old)
	})
}

// restartKubelet corrects the addresses of the pods on the host's network. A kubelet gives each the address that its Node has
// when it first looks at the pod, which may still have been the old one, and keeps to that.
func (s *Stage) restartKubelet(ctx context.Context, w *model.Work) error {
	installer, kubelet := s.installer(w.Name), w.Service(distro.Kubelet)
	return s.despiteBrokenLinks(w.Name, kubelet.Name, func() error {
		if err := installer.Suspend(ctx, kubelet); err != nil {
			return err
		}
		if err := installer.Resume(ctx, kubelet); err != nil {
			return err
		}
		return installer.AwaitHealth(ctx, kubelet)
	})
}

func hasAddress(live *kubeobj.Node, address string) bool {
	return live != nil && slices.ContainsFunc(live.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Address == address })
}

// FinishMoves implements reconcile.Runner.
func (s *Stage) FinishMoves(ctx context.Context) error {
	if left := s.addressesLeftByAPIServers(); len(left) > 0 {
		err := s.WithAPI(ctx, "the Service kubernetes to drop the old addresses", func(ctx context.Context, server remote.Server) error {
			addresses, err := server.APIServerAddresses(ctx)
			if i := slices.IndexFunc(addresses, func(address string) bool { return slices.Contains(left, address) }); i >= 0 {
				return fmt.Errorf("it still leads to %s", addresses[i])
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return s.Store.Update(ctx, func(st *record.State) {
		for _, w := range s.t.MovingWhere(record.Move.Any) {
			st.EditNode(w.Name, func(n *record.Node) { n.Move = record.Move{} })
		}
	})
}

// addressesLeftByAPIServers lists the control planes' old addresses, but for those that another has taken.
func (s *Stage) addressesLeftByAPIServers() []string {
	var old, present []string
	for _, w := range s.t.Work {
		if !w.Has(config.ControlPlane) {
			continue
		}
		present = append(present, w.PrivateAddress)
		if move := s.t.Move(w.Node); move.Private() {
			old = append(old, move.PrivateAddress)
		}
	}
	return slices.DeleteFunc(old, func(address string) bool { return slices.Contains(present, address) })
}
