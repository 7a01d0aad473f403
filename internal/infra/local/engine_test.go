//go:build unix

package local

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/poll"

	"slipway/internal/infra"
)

// fakeEngine leaves nothing on PATH but both engines' names, for a script that prints a reply to each "$1 $2".
func fakeEngine(t *testing.T, name string, replies map[string]string) *engine {
	script := "#!/bin/sh\ncase \"$1 $2\" in\n"
	for command, reply := range replies {
		script += fmt.Sprintf("'%s') echo '%s' ;;\n", command, reply)
	}
	return scriptedEngine(t, name, script+"*) exit 125 ;;\nesac\n")
}

func scriptedEngine(t *testing.T, name, script string) *engine {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for _, program := range []string{docker, podman} {
		assert.NilError(t, os.WriteFile(filepath.Join(dir, program), []byte(script), 0o755))
	}
	return &engine{name: name, log: slog.New(slog.DiscardHandler)}
}

func TestBothEnginesAreReadAlike(t *testing.T) {
	for name, shape := range map[string]struct{ slash, networks string }{
		docker: {"/", `[{"Name": "slipway-demo", "Labels": {"slipway.uid": "ours"}, "IPAM": {"Config": [{"Subnet": "192.0.2.0/24"}]}},
			{"Name": "host", "Labels": {}, "IPAM": {"Config": null}}]`},
		podman: {"", `[{"name": "slipway-demo", "labels": {"slipway.uid": "ours"}, "subnets": [{"subnet": "192.0.2.0/24"}]}]`},
	} {
		t.Run(name, func(t *testing.T) {
			const started, never = `"StartedAt": "2025-01-02T03:04:05.123456789+01:00"`, `"StartedAt": "0001-01-01T00:00:00Z"`
			machines := map[string]struct {
				id, state, owner string
				want             infra.Status
			}{
				"running":  {"pinned", `"Running": true, ` + started, "ours", infra.Running},
				"remade":   {"other", `"Running": true, ` + started, "ours", infra.Unpinned},
				"paused":   {"pinned", `"Running": true, "Paused": true, ` + started, "ours", infra.Stopped},
				"stopped":  {"pinned", started, "ours", infra.Stopped},
				"halfmade": {"pinned", never, "ours", infra.Absent},
				"foreign":  {"pinned", `"Running": true, ` + started, "theirs", infra.Absent},
			}
			p := &observed{Provider: New(infra.Cluster{Config: parse(t, "name: demo\nprovider: {local: {}}"), UID: "ours"})}
			p.wanted.Machines = map[string]infra.Identity{}
			var containers []string
			for machine, m := range machines {
				p.wanted.Machines[machine] = infra.Identity{ID: "pinned"}
				containers = append(containers, fmt.Sprintf(`{"Id": %q, "Name": "%sdemo-%s", "State": {%s}, "Config": {"Labels": {"slipway.uid": %q}},
					"NetworkSettings": {"Ports": {"22/tcp": [{"HostIp": "127.0.0.1", "HostPort": "40022"}], "80/tcp": null}}}`, m.id, shape.slash, machine, m.state, m.owner))
			}
			e := fakeEngine(t, name, map[string]string{
				"container ls": "a b", "container inspect": "[" + strings.Join(containers, ",") + "]", "network ls": "a", "network inspect": shape.networks,
			})
			var err error
			p.containers, err = e.containers(t.Context(), "name=demo-")
			assert.NilError(t, err)
			for machine, m := range machines {
				assert.Equal(t, p.status(machine), m.want, machine)
			}
			assert.Equal(t, p.containers["demo-running"].published(22), "127.0.0.1:40022")
			assert.Equal(t, p.containers["demo-running"].published(80), "")

			p.networks, err = e.networks(t.Context())
			assert.NilError(t, err)
			n, found := p.network()
			assert.Assert(t, found && p.owns(n.Labels))
			assert.Equal(t, fmt.Sprint(n.ranges()), "[192.0.2.0/24]")
		})
	}
}

func TestEnginesWhoseContainersCannotBeDialled(t *testing.T) {
	for info, name := range map[string]string{
		`{"Architecture": "aarch64", "OperatingSystem": "Docker Desktop"}`:                  docker,
		`{"Architecture": "aarch64", "SecurityOptions": ["name=seccomp", "name=rootless"]}`: docker,
		`{"Client": {"OsArch": "darwin/arm64"}, "Server": {"OsArch": "linux/arm64"}}`:       podman,
	} {
		got, err := fakeEngine(t, name, map[string]string{"info --format": info, "version --format": info}).info(t.Context())
		assert.NilError(t, err)
		assert.Assert(t, got.arch == "arm64" && !got.routable, info)
	}
}

func TestPodmanIsRecognisedBehindDockersName(t *testing.T) {
	for version, want := range map[string]string{"Client: Docker Engine - Community": docker, "Client:       Podman Engine": podman} {
		found, err := findEngine(t.Context(), "", fakeEngine(t, "", map[string]string{"version ": version}).log)
		assert.NilError(t, err)
		assert.Equal(t, found.name, want)
	}
}

// A terminal sends Ctrl-C to its whole foreground process group.
func TestChangesRunOutsideOurProcessGroup(t *testing.T) {
	dir := t.TempDir()
	pidPath, gate := filepath.Join(dir, "pid"), filepath.Join(dir, "gate")
	assert.NilError(t, syscall.Mkfifo(gate, 0o600))
	e := scriptedEngine(t, docker, "#!/bin/sh\nprintf $$ >\"$1\"; read -r _ <\"$2\"\n")
	done := make(chan error)
	go func() { done <- e.change(t.Context(), pidPath, gate) }()
	var pid int
	poll.WaitOn(t, func(poll.LogT) poll.Result {
		text, _ := os.ReadFile(pidPath)
		if pid, _ = strconv.Atoi(string(text)); pid == 0 {
			return poll.Continue("the engine has not started")
		}
		return poll.Success()
	})
	group, err := syscall.Getpgid(pid)
	assert.NilError(t, os.WriteFile(gate, []byte("\n"), 0o600))
	assert.NilError(t, <-done)
	assert.NilError(t, err)
	assert.Assert(t, group != syscall.Getpgrp())
}
