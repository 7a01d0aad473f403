package kubeadm

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro/base"
)

type volume struct {
	Name      string `json:"name"`
	HostPath  string `json:"hostPath"`
	MountPath string `json:"mountPath"`
	ReadOnly  bool   `json:"readOnly"`
	PathType  string `json:"pathType"`
}

// mounted gives a pod the pool's files that its flags name, singly or by their folder.
// One such file may name another, so it then gets them all. Drop-ins are left out, because one that a pod still
// held could not be removed before its reader restarts.
func mounted(cfg *config.Cluster, pool *config.Pool, flags config.Args) []volume {
	var volumes []volume
	if base.FlagsName(flags, pool) {
		for i, f := range pool.Files {
			if !base.IsDropIn(cfg, f.Path) {
				volumes = append(volumes, volume{fmt.Sprintf("pool-file-%d", i+1), f.Path, f.Path, true, "File"})
			}
		}
	}
	// An audit log inside the container would be lost with it.
	if log := flags["audit-log-path"]; path.IsAbs(log) && !strings.HasPrefix(log, "/dev/") {
		mount := volume{"audit-log", path.Dir(log), path.Dir(log), false, "DirectoryOrCreate"}
		// A mount there would hide the image's own files.
		if slices.Contains([]string{"/", "/etc", "/usr", "/var"}, mount.HostPath) {
			mount = volume{"audit-log", log, log, false, "FileOrCreate"}
		}
		volumes = append(volumes, mount)
	}
	return volumes
}
