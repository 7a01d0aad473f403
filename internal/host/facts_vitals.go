package host

import (
	"context"
	_ "embed"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
)

//go:embed facts_vitals.sh
var vitalsScript string

// Vitals say whether a machine is fit to become a node. They cost more than Facts, and nothing is rendered from them.
type Vitals struct {
	Systemd   int
	MemoryKiB int64
	// Controllers are the cgroup controllers that are enabled.
	Controllers    []string
	Swaps          []string
	Resolvers      []string
	MissingModules []string
	// Enforcing is SELinux's mode.
	Enforcing bool
	// Installer is set where there is apt-get or dnf.
	Installer bool
	// Active lists those units in use that bear on Kubernetes.
	Active    []string
	Listening []Port
	Disks     []Disk
	// Traces are files that some cluster has left, and CAs the certificates among them, as PEM.
	Traces, CAs []string
}

// Port is a TCP or UDP port.
type Port struct {
	Protocol string
	Number   int
}

func (p Port) String() string { return fmt.Sprintf("%d/%s", p.Number, p.Protocol) }

// Disk is the file system on which a folder is, or would be.
type Disk struct {
	Folder, Device, Type string
	Free, Size           int64
	ReadOnly, NoExec     bool
}

// Examine reads a machine's vitals with one command, and changes nothing on it.
func Examine(ctx context.Context, conn Conn, folders ...string) (Vitals, error) {
	out, err := Output(ctx, conn, Script("vitals", vitalsScript, folders...))
	if err != nil {
		return Vitals{}, err
	}
	return parseVitals(out)
}

func parseVitals(out string) (Vitals, error) {
	var v Vitals
	lists := map[string]*[]string{
		"controller": &v.Controllers, "swap": &v.Swaps, "resolver": &v.Resolvers, "no-module": &v.MissingModules, "active": &v.Active, "trace": &v.Traces,
	}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		var err error
		switch key {
		case "systemd":
			_, err = fmt.Sscan(value, &v.Systemd)
		case "memory":
			_, err = fmt.Sscan(value, &v.MemoryKiB)
		case "enforcing":
			v.Enforcing = true
		case "installer":
			v.Installer = true
		case "port":
			var port Port
			_, err = fmt.Sscanf(value, "%s %x", &port.Protocol, &port.Number)
			v.Listening = append(v.Listening, port)
		case "disk":
			var disk Disk
			disk, err = parseDisk(value)
			v.Disks = append(v.Disks, disk)
		case "ca":
			var pem []byte
			pem, err = base64.StdEncoding.DecodeString(value)
			v.CAs = append(v.CAs, string(pem))
		}
		if list := lists[key]; list != nil && value != "" {
			*list = append(*list, value)
		}
		if err != nil {
			return Vitals{}, fmt.Errorf("reading the machine's %s: %w", key, err)
		}
	}
	return v, nil
}

func parseDisk(value string) (Disk, error) {
	var d Disk
	var block int64
	if _, err := fmt.Sscan(value, &d.Folder, &d.Device, &block, &d.Free, &d.Size, &d.Type); err != nil {
		return d, err
	}
	options := strings.Split(value[strings.LastIndex(value, " ")+1:], ",")
	d.Free, d.Size = d.Free*block, d.Size*block
	d.ReadOnly, d.NoExec = slices.Contains(options, "ro"), slices.Contains(options, "noexec")
	return d, nil
}
