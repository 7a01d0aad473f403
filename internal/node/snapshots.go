package node

import (
	"context"
	"fmt"
	"strings"
	"time"

	"slipway/internal/host"
)

// SnapshotSchedule says how an etcd node takes its scheduled snapshots.
type SnapshotSchedule struct {
	// Prefix is the start of each snapshot's path.
	Prefix string
	// Unit keeps the schedule. Job takes one snapshot, and is empty if Unit does that itself.
	Unit, Job string
}

// Snapshots is how a node's schedule fares. Its times are by the node's own clock.
type Snapshots struct {
	// Exist is set if the node has any, and Age is then that of the newest.
	Exist bool
	Age   time.Duration
	// Scheduled is how long the schedule has been running, and 0 if it is not.
	Scheduled time.Duration
	// Failure is the last that the job has said, if its last run failed.
	Failure string
}

const snapshotsScript = `now=$(date +%s)
newest=$(stat -c %Y -- "$1"* 2>/dev/null | sort -n | tail -n 1)
since=$now
if systemctl is-active --quiet -- "$2"; then
	since=$(date -d "$(TZ=UTC systemctl show --property=ActiveEnterTimestamp --value -- "$2")" +%s)
fi
echo "slipway-snapshots $now ${newest:-0} $since"
if [ -n "$3" ] && systemctl is-failed --quiet -- "$3"; then
	said=$(journalctl --quiet --output=cat --lines=1 "_SYSTEMD_UNIT=$3") || true
	echo "${said:-it logged nothing}"
fi`

// ReadSnapshots finds the node's newest scheduled snapshot.
func ReadSnapshots(ctx context.Context, conn host.Conn, schedule SnapshotSchedule) (Snapshots, error) {
	out, err := host.Output(ctx, conn, script("snapshots", snapshotsScript, schedule.Prefix, schedule.Unit, schedule.Job))
	if err != nil {
		return Snapshots{}, err
	}
	_, out, _ = strings.Cut(out, "slipway-snapshots ")
	times, failure, _ := strings.Cut(out, "\n")
	var now, newest, since int64
	if _, err := fmt.Sscan(times, &now, &newest, &since); err != nil {
		return Snapshots{}, fmt.Errorf("reading the times of the snapshots: %w", err)
	}
	ago := func(then int64) time.Duration { return time.Duration(max(now-then, 0)) * time.Second }
	return Snapshots{Exist: newest != 0, Age: ago(newest), Scheduled: ago(since), Failure: strings.TrimSpace(failure)}, nil
}
