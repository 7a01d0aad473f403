package report

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"slipway/internal/fail"
	"slipway/internal/model"
	"slipway/internal/node"
)

// SnapshotStatus describes an etcd node's newest scheduled snapshot.
type SnapshotStatus struct {
	AgeSeconds int64 `json:"ageSeconds"`
}

// Age returns the age in a short form, as in kubectl's tables.
func (s SnapshotStatus) Age() string {
	return duration.HumanDuration(time.Duration(s.AgeSeconds) * time.Second)
}

// checkSnapshots returns the node's newest snapshot, or nil, and a warning if no more are being taken.
func (in *inspection) checkSnapshots(ctx context.Context, n *model.Node) (newest *SnapshotStatus, warnings []string) {
	settings, schedule := in.env.Config.Snapshots, in.env.Spec.Distro.Etcd().Snapshots(n.Node)
	found, err := node.ReadSnapshots(ctx, in.env.Remote.Host(n.Name), schedule)
	if err != nil {
		return nil, []string{"its scheduled snapshots could not be read: " + fail.Headline(err)}
	}
	if found.Exist {
		newest = &SnapshotStatus{AgeSeconds: int64(found.Age.Seconds())}
	}
	why := whyStopped(found, settings.Every.Duration)
	if why == "" || settings.Disabled {
		return newest, nil
	}
	next := onNode(n.Name, "journalctl -u "+schedule.Unit+" --grep snapshot") + " shows why"
	if schedule.Job != "" {
		next = "once any other problem is mended, " + onNode(n.Name, "systemctl start "+schedule.Job) + " takes one"
	}
	return newest, []string{"scheduled snapshots have stopped: " + why + "; " + next}
}

// whyStopped returns "" while snapshots are being taken. A schedule that has only just started is not late.
func whyStopped(found node.Snapshots, every time.Duration) string {
	// A snapshot takes a while itself.
	limit := every + max(every/10, time.Minute)
	switch {
	case found.Failure != "":
		return "the last attempt failed (" + found.Failure + ")"
	case found.Scheduled <= limit:
		return ""
	case !found.Exist:
		return "none has been taken in " + duration.HumanDuration(found.Scheduled)
	case found.Age > limit:
		return "the newest is " + duration.HumanDuration(found.Age) + " old, and one is due every " + duration.HumanDuration(every)
	}
	return ""
}
