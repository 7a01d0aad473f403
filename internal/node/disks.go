package node

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/host"
)

// Even root cannot write to a file system that is mounted read-only.
const disksScript = `for folder; do
	[ -d "$folder" ] || continue
	if [ -w "$folder" ]; then writable=true; else writable=false; fi
	echo "disk $(stat -f -c '%S %a %b %d %c' "$folder/") $writable $(stat -c %m "$folder/")"
done`

// Disk is one file system of a machine.
type Disk struct {
	MountPoint string
	// Free and Size are in bytes.
	Free, Size int64
	// Inodes is 0 where the file system makes them as needed.
	FreeInodes, Inodes int64
	Writable           bool
}

// ReadDisks returns the file systems that hold the folders, each once. A folder that does not exist is left out.
func ReadDisks(ctx context.Context, conn host.Conn, folders ...string) ([]Disk, error) {
	cmd := host.Script("disks", disksScript, folders...)
	cmd.Name = "disks"
	out, err := host.Output(ctx, conn, cmd)
	if err != nil {
		return nil, err
	}
	var disks []Disk
	for line := range strings.Lines(out) {
		const fieldCount = 8
		fields := strings.SplitN(strings.TrimSpace(line), " ", fieldCount)
		if len(fields) < fieldCount || fields[0] != "disk" {
			continue
		}
		d := Disk{MountPoint: fields[fieldCount-1]}
		var block int64
		if _, err := fmt.Sscanf(line, "disk %d %d %d %d %d %t", &block, &d.Free, &d.Size, &d.FreeInodes, &d.Inodes, &d.Writable); err != nil {
			return nil, fmt.Errorf("reading %q: %w", strings.TrimSpace(line), err)
		}
		d.Free *= block
		d.Size *= block
		if !slices.ContainsFunc(disks, func(other Disk) bool { return other.MountPoint == d.MountPoint }) {
			disks = append(disks, d)
		}
	}
	return disks, nil
}
