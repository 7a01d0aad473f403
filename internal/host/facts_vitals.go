package host

import (
	"context"
	_ "embed"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/hostinfo"
)

//go:embed facts_vitals.sh
var vitalsScript string

// Examine reads a machine's vitals with one command, and changes nothing on it.
func Examine(ctx context.Context, conn Conn, folders ...string) (hostinfo.Vitals, error) {
	out, err := Output(ctx, conn, Script("vitals", vitalsScript, folders...))
	if err != nil {
		return hostinfo.Vitals{}, err
	}
	return parseVitals(out)
}

func parseVitals(out string) (hostinfo.Vitals, error) {
	var v hostinfo.Vitals
	lists := map[string]*[]string{
		"controller": &v.Controllers, "swap": &v.Swaps, "resolver": &v.Resolvers,
		"no-module": &v.MissingModules, "active": &v.Active, "trace": &v.Traces, "cni-config": &v.CNIConfigs,
	}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		var err error
		switch key {
		case "systemd":
			_, err = fmt.Sscan(value, &v.Systemd)
		case "memory":
			_, err = fmt.Sscan(value, &v.MemoryKiB)
		case "inotify":
			_, err = fmt.Sscan(value, &v.InotifyInstances)
		case "enforcing":
			v.Enforcing = true
		case "installer":
			v.Installer = true
		case "port":
			var port hostinfo.Port
			_, err = fmt.Sscanf(value, "%s %x", &port.Protocol, &port.Number)
			v.Listening = append(v.Listening, port)
		case "disk":
			var disk hostinfo.Disk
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
			return hostinfo.Vitals{}, fmt.Errorf("reading the machine's %s: %w", key, err)
		}
	}
	return v, nil
}

func parseDisk(value string) (hostinfo.Disk, error) {
	var d hostinfo.Disk
	var block int64
	if _, err := fmt.Sscan(value, &d.Folder, &d.Device, &block, &d.Free, &d.Size, &d.Type); err != nil {
		return d, err
	}
	options := strings.Split(value[strings.LastIndex(value, " ")+1:], ",")
	d.Free *= block
	d.Size *= block
	d.ReadOnly = slices.Contains(options, "ro")
	d.NoExec = slices.Contains(options, "noexec")
	return d, nil
}
