package local

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
)

// Linux hosts differ in ways that an engine's defaults do not cover. On other systems these files are absent.

// submatch returns the first group of the pattern's first match in the file, or "".
func submatch(path, pattern string) string {
	content, _ := os.ReadFile(path)
	if match := regexp.MustCompile("(?m)" + pattern).FindSubmatch(content); match != nil {
		return string(match[1])
	}
	return ""
}

// memoryCgroupV1 returns the caller's memory cgroup, or "" on cgroup v2.
func memoryCgroupV1() string { return submatch("/proc/self/cgroup", `^\d+:memory:(.*)$`) }

func hostUsesCgroupV1() bool { return memoryCgroupV1() != "" }

// PodmanQuirks returns the global and the run flags that rootful Podman needs here.
func PodmanQuirks() (global, run []string) {
	if _, err := exec.LookPath("runc"); err == nil && hostUsesCgroupV1() {
		// crun refuses the hybrid cgroup layout.
		global = []string{"--runtime", "runc"}
	}
	if _, err := os.Stat("/run/systemd/system"); err != nil && len(memoryCgroupV1()) > 1 {
		// Without systemd to place them, machines stay within the caller's own memory limit.
		run = append(run, "--cgroup-parent", memoryCgroupV1())
	}
	const capSysResource = 1 << 24
	capabilities, _ := strconv.ParseUint(submatch("/proc/self/status", `^CapEff:\s+(\w+)`), 16, 64)
	if capabilities&capSysResource == 0 {
		// Podman's default limits are higher than this process may set.
		for _, limit := range [][2]string{{"nofile", "open files"}, {"nproc", "processes"}} {
			hard, err := strconv.Atoi(submatch("/proc/self/limits", `^Max `+limit[1]+`\s+\w+\s+(\d+)`))
			if err != nil {
				continue
			}
			// Podman lowers its own process limit to pid_max before it starts a container.
			if pids, err := strconv.Atoi(submatch("/proc/sys/kernel/pid_max", `(\d+)`)); err == nil && limit[0] == "nproc" {
				hard = min(hard, pids)
			}
			run = append(run, "--ulimit", fmt.Sprintf("%s=%d:%[2]d", limit[0], hard))
		}
	}
	return global, run
}

// deviceMapperFlags let a machine see the device-mapper names of this computer's disks.
// On btrfs and ZFS, the kubelet looks its disk up by that name, and exits if it is missing.
func deviceMapperFlags() []string {
	if _, err := os.Stat("/dev/mapper"); err != nil {
		return nil
	}
	return []string{"--volume", "/dev/mapper:/dev/mapper:ro"}
}
