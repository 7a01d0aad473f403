package preflight

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/hostinfo"
)

// evictionPercent is the free share of the images' disk below which the kubelet evicts pods.
const evictionPercent = 15

// space is what a node needs of a folder just to start.
type space struct {
	folder   string
	mib      int64
	programs bool
}

// images is where the node's runtime unpacks them.
func images(c *distro.Cluster, n *distro.Node) string {
	return cmp.Or(c.DataDir, n.Facts.ContainerdRoot, "/var/lib/containerd")
}

func spaces(c *distro.Cluster, n *distro.Node) []space {
	bin := space{path.Dir(base.Bin(n, "kubelet")), 0, true}
	rest := []space{{"/etc", 1, false}}
	if c.DataDir != "" {
		return append(rest, space{bin.folder, 150, true}, space{base.CNIBinDir, 200, true}, space{c.DataDir, c.DataDirMiB, true})
	}
	if n.Has(config.Etcd) {
		bin.mib += 50
		rest = append(rest, space{distro.EtcdDataDir, 300, false})
	}
	if n.Has(config.ControlPlane) {
		bin.mib += 300
	}
	if n.RunsPods() {
		bin.mib += 300
		rest = append(rest, space{base.CNIBinDir, 100, true}, space{images(c, n), 500, false})
	}
	return append([]space{bin}, rest...)
}

// Folders lists those whose disks Check needs among the node's vitals.
func Folders(c *distro.Cluster, n *distro.Node) []string {
	var folders []string
	for _, s := range spaces(c, n) {
		folders = append(folders, s.folder)
	}
	return folders
}

func (e *examiner) disks() {
	type demand struct {
		free, mib int64
		folders   []string
	}
	var devices []string
	demands := map[string]demand{}
	for _, s := range spaces(e.cluster, e.Node) {
		for _, disk := range e.Vitals.Disks {
			if disk.Folder != s.folder {
				continue
			}
			e.mount(s, disk)
			d, known := demands[disk.Device]
			if !known {
				devices = append(devices, disk.Device)
			}
			demands[disk.Device] = demand{disk.Free >> 20, d.mib + s.mib, append(d.folders, s.folder)}
		}
	}
	for _, device := range devices {
		if d := demands[device]; d.free < d.mib {
			e.refuse(fmt.Sprintf("the disk of %s has %d MiB free, and needs %d", strings.Join(d.folders, ", "), d.free, d.mib),
				"free some space, or grow the disk")
		}
	}
}

func (e *examiner) mount(s space, disk hostinfo.Disk) {
	switch imagesDir := images(e.cluster, e.Node); {
	case disk.ReadOnly:
		e.refuse(s.folder+" is on a read-only file system", "mount a writable one there")
	case disk.NoExec && s.programs:
		e.refuse(s.folder+" is mounted noexec", "mount it with exec, now and in /etc/fstab")
	case s.folder != imagesDir:
	case disk.Type == "overlayfs":
		e.refuse(imagesDir+" is on overlayfs, where containerd cannot unpack images", "mount a volume there")
	case disk.Type == "zfs":
		e.advise(imagesDir+" is on ZFS, where containerd can unpack images only from OpenZFS 2.2 on", "with an older one, mount ext4 or XFS there")
	case !e.Facts.Container && disk.Free*100 < disk.Size*evictionPercent:
		e.advise(fmt.Sprintf("the disk of %s is under %d%% free, so the kubelet will evict pods", imagesDir, evictionPercent),
			"free some space, or grow the disk")
	}
}
