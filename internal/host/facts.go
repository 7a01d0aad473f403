package host

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"slipway/internal/hostinfo"
)

//go:embed facts.sh
var factsScript string

//go:embed facts_containerd.sh
var containerdFactsScript string

// tomlString matches one that ends its line, but for a comment. The groups are its two forms.
var tomlString = regexp.MustCompile(`^(?:("(?:[^"\\]|\\.)*")|'([^']*)')\s*(?:#.*)?$`)

// parseTOMLString returns "" for any other text.
func parseTOMLString(text string) string {
	forms := tomlString.FindStringSubmatch(text)
	if forms == nil {
		return ""
	}
	escaped, _ := strconv.Unquote(forms[1])
	return escaped + forms[2]
}

func parseOS(value string) hostinfo.OS {
	id, like, _ := strings.Cut(value, ":")
	families := map[string]hostinfo.Family{
		"debian": hostinfo.Debian, "ubuntu": hostinfo.Debian, "rhel": hostinfo.RHEL, "centos": hostinfo.RHEL,
		"fedora": hostinfo.RHEL, "flatcar": hostinfo.Flatcar,
	}
	for _, name := range strings.Fields(id + " " + like) {
		if family, known := families[name]; known {
			return hostinfo.OS{ID: id, Family: family}
		}
	}
	return hostinfo.OS{ID: id}
}

// Gather reads a machine's facts with one command, and compares its clock with now.
func Gather(ctx context.Context, conn Conn, now func() time.Time) (hostinfo.Facts, error) {
	facts, _, err := GatherWith(ctx, conn, now, "")
	return facts, err
}

// GatherWith runs a script of the caller's in the same command, and also returns all that was printed.
func GatherWith(ctx context.Context, conn Conn, now func() time.Time, script string) (hostinfo.Facts, string, error) {
	asked := now()
	out, err := Output(ctx, conn, Script("facts", factsScript+containerdFactsScript+script))
	if err != nil {
		return hostinfo.Facts{}, "", err
	}
	facts, err := parseFacts(out, asked, now().Sub(asked))
	return facts, out, err
}

func parseFacts(out string, asked time.Time, took time.Duration) (hostinfo.Facts, error) {
	var f hostinfo.Facts
	flags := map[string]*bool{
		"container": &f.Container, "cgroup-v1": &f.CgroupV1, "resolved": &f.Resolved, "zstd": &f.Zstd, "no-systemd": &f.NoSystemd,
		"selinux": &f.SELinux, "firewalld": &f.Firewalld, "ufw": &f.UFW, "network-manager": &f.NetworkManager, "networkd": &f.Networkd,
		"read-only-local": &f.ReadOnlyLocal, "partial-nftables": &f.PartialNftables, "own-rules": &f.OwnRules,
		"kubelet": &f.HasKubelet, "kubelet-reserves": &f.KubeletReserves, "containerd-drop-ins": &f.ContainerdDropIns,
	}
	lists := map[string]*[]string{
		"lacks": &f.Lacks, "zoned": &f.Zoned, "unit": &f.Units, "drop-in": &f.DropIns, "vmware-link": &f.VMwareLinks,
		"containerd-runtime": &f.ContainerdRuntimes,
	}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		var err error
		switch key {
		case "arch":
			f.Arch = GoArch(value)
		case "kernel":
			f.KernelRelease = value
			_, err = fmt.Sscanf(value, "%d.%d", &f.KernelMajor, &f.KernelMinor)
		case "clock":
			// A date that knows no nanoseconds belongs to a system that preflight refuses anyway.
			if seconds, err := strconv.ParseFloat(value, 64); err == nil {
				f.ClockAhead = time.UnixMilli(int64(seconds * 1000)).Sub(asked.Add(took / 2))
				f.ClockDoubt = took / 2
			}
		case "os":
			f.OS = parseOS(value)
		case "machine-id":
			f.MachineID = value
		case "cluster":
			f.Cluster = value
		case "containerd-root":
			// A broken line is no error, since apply must be able to replace its file.
			f.ContainerdRoot = cmp.Or(parseTOMLString(value), f.ContainerdRoot)
		case "raw-link", "raw-route", "raw-address":
			err = learnRaw(&f, key, value)
		case "links":
			err = json.Unmarshal([]byte(value), &f.Links)
		case "routes":
			err = json.Unmarshal([]byte(value), &f.Routes)
		}
		if flag := flags[key]; flag != nil && value == "" {
			*flag = true
		}
		if list := lists[key]; list != nil && !slices.Contains(*list, value) {
			*list = append(*list, value)
		}
		if err != nil {
			return hostinfo.Facts{}, fmt.Errorf("reading the machine's %s: %w", key, err)
		}
	}
	return f, nil
}

// AwaitBoot waits until systemd has started what it is going to start. A unit that failed is no obstacle.
func AwaitBoot(ctx context.Context, conn Conn) error {
	return conn.Run(ctx, Script("await-boot", "timeout 120 systemctl is-system-running --wait || :"))
}

// GoArch translates the kernel's name for an architecture.
func GoArch(machine string) string {
	return strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(machine)
}
