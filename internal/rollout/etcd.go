package rollout

import (
	"context"
	"errors"
	"fmt"
	"time"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/etcd"
	"slipway/internal/host"
	"slipway/internal/model"
	"slipway/internal/quorum"
	"slipway/internal/record"
	"slipway/internal/wait"
)

const (
	// promotionLimit allows for a learner that has a large database to copy.
	promotionLimit = 10 * time.Minute
	// quorumLimit allows for an election, and for the 5 s that etcd wants members to have been in touch.
	quorumLimit = time.Minute
)

// checkEtcd checks the health of all recorded members, apart from those in except.
func (r *Runner) checkEtcd(ctx context.Context, except ...string) (*quorum.Health, error) {
	return quorum.Check(ctx, r.Remote, r.Store.Read(), except...)
}

// AddLearner implements reconcile.Runner. A member that joins by itself is only made ready for that.
func (s *Stage) AddLearner(ctx context.Context, w *model.Work) error {
	return wait.Until(ctx, "etcd to take a learner", quorumLimit, func(ctx context.Context) error { return s.addLearner(ctx, w) })
}

func (s *Stage) addLearner(ctx context.Context, w *model.Work) error {
	others, err := s.checkEtcd(ctx, w.Name)
	if err != nil {
		return err
	}
	peerURL := distro.EtcdPeerURL(w.PrivateAddress)
	if _, listed := others.Members.Find(0, peerURL); listed {
		return nil
	}
	if err := errors.Join(others.Unhealthy...); err != nil {
		return err
	}
	// etcd allows one learner. Another is left from a run that was cut short, and has no vote to lose.
	for _, member := range others.Members {
		if !member.Learner {
			continue
		}
		if err := others.Client().Remove(ctx, member.ID); err != nil {
			return err
		}
	}

	// Data from an earlier membership would make etcd refuse to start.
	procedures := s.Spec.Distro.Etcd()
	if err := s.installer(w.Name).Stop(ctx, w.Service(distro.Etcd)); err != nil {
		return err
	}
	_, n := s.final(w.Name)
	if err := s.Remote.Host(w.Name).Run(ctx, procedures.SetDataAside(n)); err != nil || procedures.JoinsItself() {
		return err
	}
	return others.Client().AddLearner(ctx, peerURL)
}

// recordMember records a member that has become healthy for the first time, having promoted it if it is a learner.
// From here on the node itself refuses to start the member without its data.
func (s *Stage) recordMember(ctx context.Context, w *model.Work) error {
	guard := host.Command(base.CheckEtcdData(w.Service(distro.Etcd).Data)...)
	if err := s.Remote.Host(w.Name).Run(ctx, guard); err != nil {
		return err
	}
	return wait.Until(ctx, "etcd to promote "+w.Name, wait.Stretched(ctx, promotionLimit), func(ctx context.Context) error {
		status, err := s.Remote.EtcdStatus(ctx, w.Name)
		if err != nil {
			return err
		}
		// The ID is saved before the promotion, since quorum may depend on the member from then on.
		if err := s.saveMember(ctx, w.Name, status); err != nil {
			return wait.Permanent(err)
		}
		if !status.Learner {
			return nil
		}
		// The next round sees whether the promotion has worked.
		return errors.Join(errors.New("it is a learner"), s.promote(ctx, w.Name, status.ID))
	})
}

func (s *Stage) saveMember(ctx context.Context, name string, status *etcd.Status) error {
	if status.Learner && s.Store.Read().Nodes[name].EtcdID == status.ID {
		return nil
	}
	return s.Store.Update(ctx, func(st *record.State) {
		st.EditNode(name, func(n *record.Node) {
			n.EtcdID = status.ID
			n.HoldsData = !status.Learner
		})
	})
}

func (s *Stage) promote(ctx context.Context, name string, id etcd.ID) error {
	others, err := s.checkEtcd(ctx, name)
	if err != nil {
		return err
	}
	if err := errors.Join(others.Unhealthy...); err != nil {
		return err
	}
	return others.Client().Promote(ctx, id)
}

// LeaveEtcd implements reconcile.Runner. It retires the node only once etcd can do without its member.
func (r *Runner) LeaveEtcd(ctx context.Context, leaving *model.Removal, excused []string) error {
	except := append([]string{leaving.Name}, excused...)
	return wait.Until(ctx, "etcd to let "+leaving.Name+" go", quorumLimit, func(ctx context.Context) error {
		return r.leaveEtcd(ctx, leaving, except)
	})
}

// leaveEtcd succeeds only once it finds the member gone and quorum whole, so it is called until then.
func (r *Runner) leaveEtcd(ctx context.Context, leaving *model.Removal, except []string) error {
	others, err := r.checkEtcd(ctx, except...)
	if err != nil {
		return err
	}
	member, listed := others.MemberOf(leaving.Name)
	works := leaving.Works && listed
	joinsItself := r.Spec.Distro.Etcd().JoinsItself()
	if !listed && joinsItself {
		member, listed = others.RejoinedMemberOf(leaving.Name)
	}
	if !others.CanRemove(member, works) {
		return errors.Join(append([]error{errors.New("too few of the other members are healthy")}, others.Unhealthy...)...)
	}
	if !listed {
		if err := r.Retire(ctx, leaving); err != nil || !joinsItself {
			return err
		}
		return r.checkNotRejoined(ctx, leaving.Name, except)
	}
	if err := r.retireMember(ctx, leaving); err != nil {
		return err
	}
	if leaving.Unreachable == nil {
		if err := others.MoveLeaderFrom(ctx, r.Remote, leaving.Name); err != nil {
			return err
		}
	}
	return errors.Join(fmt.Errorf("member %s is still listed", member.ID), others.Client().Remove(ctx, member.ID))
}

// checkNotRejoined fails if the node's server has joined etcd again, as it can until the moment that it stops.
func (r *Runner) checkNotRejoined(ctx context.Context, name string, except []string) error {
	others, err := r.checkEtcd(ctx, except...)
	if err != nil {
		return err
	}
	if member, listed := others.RejoinedMemberOf(name); listed {
		return fmt.Errorf("it has joined again, as member %s", member.ID)
	}
	return nil
}

// MoveEtcdLeader moves etcd's leadership off a machine whose member is about to stop, which spares the others an election.
// They survive one, so a failure is only logged.
func (r *Runner) MoveEtcdLeader(ctx context.Context, machine string) {
	if len(r.Store.Read().With(config.Etcd)) < 2 {
		return
	}
	others, err := r.checkEtcd(ctx, machine)
	if err == nil {
		err = others.MoveLeaderFrom(ctx, r.Remote, machine)
	}
	if err != nil {
		r.Log.Debug("etcd's leadership was not handed over", "node", machine, "cause", err)
	}
}
