//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
	"slipway/internal/infra"
	"slipway/internal/infra/infratest"
	localinfra "slipway/internal/infra/local"
	"slipway/test/harness"
)

// TestLocalContract holds the local provider to the suite of the clouds. Its API is the podman command.
func TestLocalContract(t *testing.T) {
	runsIn(t, exhaustive)
	platform := newPodmanPlatform(t)
	infratest.Conform(t, infratest.Subject{
		Begin: func(t *testing.T, test func(*infratest.Cluster)) {
			assert.NilError(t, harness.Context(t).Err())
			platform.t = t
			defer platform.empty()
			test(infratest.NewCluster(t, platform, platform.name, "local", "engine: podman"))
		},
		Pools: []infratest.Pool{{Name: "node", Roles: "control-plane, etcd, worker", Count: 1}},
	})
}

// podmanWrapper asks the test what becomes of each call. Its arguments are the test's port, Podman's path, and the
// fates Failed and Lost.
const podmanWrapper = `#!/usr/bin/env bash
{ echo "${*:1:8}" >&3 && read -r fate <&3; } 3<>/dev/tcp/127.0.0.1/%d || exit
podman=%q
case $fate in
%d) ;;
%d) "$podman" "$@" >/dev/null ;;
*) exec "$podman" "$@" ;;
esac
echo "Error: an injected fault" >&2
exit 125
`

// podmanPlatform is the part of Podman whose names hold the platform's, and the volumes that are newer than the platform.
type podmanPlatform struct {
	t                 *testing.T
	name, path, image string
	bundle            *artifact.Bundle
	olderVolumes      []string

	mu     sync.Mutex
	decide func(infratest.Call) infratest.Fate
	seen   map[string]bool
}

func newPodmanPlatform(t *testing.T) *podmanPlatform {
	s := &podmanPlatform{t: t, name: "e2e-" + harness.Unique()}
	var err error
	s.path, err = exec.LookPath("podman")
	assert.NilError(t, err)
	s.bundle, err = artifact.OpenBundle(os.Getenv("SLIPWAY_BUNDLE"))
	assert.NilError(t, err)
	image, archive := harness.Bundled(t, kubernetes, "image/node")
	if s.image = image.Image(); len(s.podman("image", "ls", "--quiet", s.image)) == 0 {
		s.podman("load", "--input", archive)
	}
	s.olderVolumes = s.podman("volume", "ls", "--quiet")

	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	assert.NilError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go s.serve(listener)
	dir := t.TempDir()
	script := fmt.Appendf(nil, podmanWrapper, listener.Addr().(*net.TCPAddr).Port, s.path, infratest.Failed, infratest.Lost)
	assert.NilError(t, os.WriteFile(filepath.Join(dir, "podman"), script, 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return s
}

func (s *podmanPlatform) serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		// A wrapper that is killed sends no line, and needs no answer.
		if line, err := bufio.NewReader(conn).ReadString('\n'); err == nil {
			_, _ = fmt.Fprintln(conn, s.fate(line))
		}
		_ = conn.Close()
	}
}

func (s *podmanPlatform) fate(line string) infratest.Fate {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.decide == nil {
		return infratest.Served
	}
	words := strings.Fields(strings.TrimPrefix(line, "--runtime runc "))
	call := infratest.Call{Operation: words[0]}
	switch words[0] {
	case "container", "network", "image":
		call.Operation += " " + words[1]
	case "run":
		call.Operation += " " + strings.TrimPrefix(words[slices.Index(words, "--name")+1], s.name+"-")
	}
	reads := []string{"version", "info", "cp", "container ls", "container inspect", "network ls", "network inspect", "image ls"}
	call.Changes, call.Repeat = !slices.Contains(reads, call.Operation), s.seen[line]
	s.seen[line] = !call.Changes
	return s.decide(call)
}

func (s *podmanPlatform) Intercept(decide func(infratest.Call) infratest.Fate) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.decide, s.seen = decide, map[string]bool{}
}

// podman goes round the wrapper.
func (s *podmanPlatform) podman(args ...string) []string {
	s.t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(s.path, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	assert.NilError(s.t, err, "podman %v: %s", args, &stderr)
	return strings.Fields(string(out))
}

func (s *podmanPlatform) Provider(cluster infra.Cluster) infra.Provider {
	cluster.Artifacts = s.bundle
	return localinfra.New(cluster)
}

func (s *podmanPlatform) containers() []string {
	return s.podman("ps", "--all", "--format", "{{.Names}}", "--filter", "name="+s.name)
}

func (s *podmanPlatform) networks() []string {
	return s.podman("network", "ls", "--quiet", "--filter", "name="+s.name)
}

func (s *podmanPlatform) Inventory() (lines []string) {
	for _, name := range s.containers() {
		lines = append(lines, "container "+name)
	}
	for _, name := range s.networks() {
		lines = append(lines, "network "+name)
	}
	for _, name := range s.podman("volume", "ls", "--quiet") {
		if !slices.Contains(s.olderVolumes, name) {
			lines = append(lines, "volume (unnamed)")
		}
	}
	return slices.Sorted(slices.Values(lines))
}

func (s *podmanPlatform) Machines() map[string]string {
	ids := map[string]string{}
	for _, word := range s.podman("ps", "--no-trunc", "--format", "{{.Names}}={{.ID}}", "--filter", "name="+s.name) {
		if name, id, _ := strings.Cut(word, "="); !strings.HasSuffix(name, "-lb") {
			ids[name] = id
		}
	}
	return ids
}

func (s *podmanPlatform) StopMachine(name string) { s.podman("stop", "--time", "0", name) }

func (s *podmanPlatform) DeleteMachine(name string) {
	s.podman("rm", "--time", "0", "--force", "--volumes", name)
}

func (s *podmanPlatform) AddForeignMachine(name string) {
	global, quirks := localinfra.PodmanQuirks()
	s.podman(slices.Concat(global, []string{"run", "--detach", "--network", "none", "--name", name}, quirks, []string{"--entrypoint", "sleep", s.image, "infinity"})...)
}

func (s *podmanPlatform) empty() {
	s.Intercept(nil)
	if names := s.containers(); len(names) > 0 {
		s.podman(append([]string{"rm", "--time", "0", "--force", "--volumes"}, names...)...)
	}
	if names := s.networks(); len(names) > 0 {
		s.podman(append([]string{"network", "rm"}, names...)...)
	}
}
