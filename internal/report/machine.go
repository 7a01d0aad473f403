package report

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/node"
)

const (
	// fullBelow is too little room for etcd's next log file, or for an image.
	fullBelow = 100 << 20
	// fewestInodes is too few for an image.
	fewestInodes = 1000
	// harmfulSkew is where new certificates and tokens are not valid yet on the machine that is behind.
	harmfulSkew    = time.Minute
	noticeableSkew = 30 * time.Second
)

// whyUnread describes a machine that could not be read.
func whyUnread(n *model.Node) error {
	switch {
	case fail.HasNext(n.Trouble):
		return n.Trouble
	case n.Trouble != nil:
		return fail.Unhealthy.Errorf("%w", n.Trouble).Then("restart the machine from its console, or repair its sshd there")
	case n.Status == infra.Stopped:
		return fail.Unhealthy.Errorf("the machine is stopped").Then("%s, which starts it", runApply)
	}
	return fail.Unhealthy.Errorf("the machine is %s", n.Status).Then(runApply)
}

// writtenFolders are those that a running node writes to.
func writtenFolders(c *distro.Cluster) []string {
	folders := []string{"/var/lib", "/var/log", "/var/lib/kubelet"}
	if c.DataDir != "" {
		return append(folders, c.DataDir)
	}
	return append(folders, "/var/lib/containerd", distro.EtcdDataDir)
}

// checkDisks returns a problem for each disk that takes no more, and a warning for each that soon will not.
func checkDisks(ctx context.Context, conn host.Conn, c *distro.Cluster, n *model.Node) (problems []error, warnings []string) {
	disks, err := node.ReadDisks(ctx, conn, writtenFolders(c)...)
	if errors.Is(err, host.ErrHung) {
		return []error{err}, nil
	}
	if err != nil {
		return nil, []string{"its free space is not known: " + fail.Headline(err)}
	}
	for _, d := range disks {
		if err := checkDisk(n.Name, d); err != nil {
			problems = append(problems, err)
		} else if d.Free < d.Size/100*15 && !n.Facts.Container {
			// By default the kubelet evicts pods from here on. It never does in a container.
			warnings = append(warnings, fmt.Sprintf("the disk at %s has only %d of %d MiB free", d.MountPoint, d.Free>>20, d.Size>>20))
		}
	}
	return problems, warnings
}

func checkDisk(name string, d node.Disk) error {
	switch {
	case !d.Writable:
		return fail.Unhealthy.Errorf("the disk at %s is read-only", d.MountPoint).
			Then("if the kernel logs no error of that disk, run %s", onNode(name, "mount -o remount,rw "+shellWord(d.MountPoint)))
	case d.Free < min(fullBelow, d.Size/20):
		return fail.Unhealthy.Errorf("the disk at %s is full, with %d of %d MiB free", d.MountPoint, d.Free>>20, d.Size>>20).
			Then("%s", makeRoom(name, d.MountPoint))
	case d.FreeInodes < min(fewestInodes, d.Inodes/20):
		return fail.Unhealthy.Errorf("the disk at %s is out of inodes, with %d of %d free", d.MountPoint, d.FreeInodes, d.Inodes).
			Then("delete files there; %s lists the folders with the most", onNode(name, "du -x --inodes "+shellWord(d.MountPoint)+" | sort -n | tail"))
	}
	return nil
}

func makeRoom(name, folder string) string {
	return "make room there, or grow the disk; " + onNode(name, "du -xah "+shellWord(folder)+" | sort -h | tail") + " lists what takes the most"
}

// rightTime returns how far this computer's clock is behind the right one. That is taken to be the median of all the clocks,
// this computer's among them, so one that is wrong does not get every other blamed.
func rightTime(nodes []*model.Node) time.Duration {
	ahead := []time.Duration{0}
	for _, n := range nodes {
		if n.Seen != nil {
			ahead = append(ahead, n.Facts.ClockAhead)
		}
	}
	slices.Sort(ahead)
	lower, upper := ahead[(len(ahead)-1)/2], ahead[len(ahead)/2]
	if lower.Abs() < upper.Abs() {
		return lower
	}
	return upper
}

// checkClock compares the machine's clock with rightTime's result. Only what the round trip cannot explain counts.
// Of a cluster's only node and this computer, either may be wrong.
func checkClock(n *model.Node, right time.Duration, isOnlyNode bool) (warnings []string, problem error) {
	skew := n.Facts.ClockAhead - right
	wrong := "its clock is " + describeSkew(skew)
	next := "turn on time synchronization with " + onNode(n.Name, "timedatectl set-ntp true")
	switch certain := skew.Abs() - n.Facts.ClockDoubt; {
	case certain >= noticeableSkew && isOnlyNode:
		return []string{wrong + ", by this computer's; unless that one is wrong, " + next}, nil
	case certain >= harmfulSkew:
		return nil, fail.Unhealthy.Errorf("%s", wrong).Then("%s", next)
	case certain >= noticeableSkew:
		return []string{wrong + "; " + next}, nil
	}
	return nil, nil
}

func describeSkew(ahead time.Duration) string {
	if ahead < 0 {
		return (-ahead).Round(10*time.Second).String() + " behind"
	}
	return ahead.Round(10*time.Second).String() + " ahead"
}
