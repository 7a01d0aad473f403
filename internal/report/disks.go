package report

import (
	"context"
	"errors"
	"fmt"

	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/model"
	"slipway/internal/node"
)

const (
	// fullBelow is too little room for etcd's next log file, or for an image.
	fullBelow = 100 << 20
	// fewestInodes is too few for an image.
	fewestInodes = 1000
	// evictionPercent is the free space below which the kubelet evicts pods by default. It never does in a container.
	evictionPercent = 15
)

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
		} else if d.Free < d.Size/100*evictionPercent && !n.Facts.Container {
			warnings = append(warnings, fmt.Sprintf("the disk at %s has only %d of %d MiB free", d.MountPoint, d.Free>>20, d.Size>>20))
		}
	}
	return problems, warnings
}

func checkDisk(name string, d node.Disk) error {
	switch {
	case !d.Writable:
		return fail.Unhealthy.Errorf("the disk at %s is read-only", d.MountPoint).
			Then("if the kernel logs no error of that disk, run %s", onNode(name, "mount -o remount,rw "+fail.Quote(d.MountPoint)))
	case d.Free < min(fullBelow, d.Size/20):
		return fail.Unhealthy.Errorf("the disk at %s is full, with %d of %d MiB free", d.MountPoint, d.Free>>20, d.Size>>20).
			Then("%s", makeRoom(name, d.MountPoint))
	case d.FreeInodes < min(fewestInodes, d.Inodes/20):
		return fail.Unhealthy.Errorf("the disk at %s is out of inodes, with %d of %d free", d.MountPoint, d.FreeInodes, d.Inodes).
			Then("delete files there; %s lists the folders with the most", onNode(name, "du -x --inodes "+fail.Quote(d.MountPoint)+" | sort -n | tail"))
	}
	return nil
}

func makeRoom(name, folder string) string {
	return "make room there, or grow the disk; " + onNode(name, "du -xah "+fail.Quote(folder)+" | sort -h | tail") + " lists what takes the most"
}
