//go:build linux

package node

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
	"slipway/internal/host"
)

// systemctl keeps a file for each running unit. No unit starts while the file "broken" exists, or with "nope" in etc.
const systemctl = `systemctl() {
	[ "$1" != daemon-reload ] || return 0
	verb=$1 && shift 2
	case $verb in
	restart) [ ! -e "$ROOT/broken" ] && ! grep -rqs nope "$ROOT/etc" && : >"$ROOT/$1.running" ;;
	stop) rm -f "$ROOT/$1.running" ;;
	is-active) for name; do [ -e "$ROOT/$name.running" ] && echo active || echo inactive; done ;;
	show) echo "FragmentPath=/etc/systemd/system/$2" ;;
	esac
}
`

// machine runs the real scripts, with their folders moved under root and systemd faked.
type machine struct {
	host.Conn
	t    assert.TestingT
	root string
}

func (m machine) Run(ctx context.Context, cmd host.Cmd) error {
	if cmd.Argv[0] == "journalctl" {
		_, err := fmt.Fprintln(cmd.Stdout, "unknown flag: --nope")
		return err
	}
	argv := slices.Clone(cmd.Argv)
	argv[2] = strings.NewReplacer("/var/lib/slipway", m.path("records"), "/etc/systemd/system", m.path("units")).Replace(systemctl + argv[2])
	var stderr bytes.Buffer
	shell := exec.CommandContext(ctx, argv[0], argv[1:]...)
	shell.Env, shell.Stdout, shell.Stderr = append(os.Environ(), "ROOT="+m.root), cmd.Stdout, &stderr
	if cmd.Stdin != nil {
		// As over SSH, the command may end before its input does.
		input, err := shell.StdinPipe()
		assert.NilError(m.t, err)
		go func() {
			_, _ = io.Copy(input, cmd.Stdin)
			_ = input.Close()
		}()
	}
	if err := shell.Run(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return nil
}

func (m machine) path(name string) string { return filepath.Join(m.root, name) }

func (m machine) write(name, content string) {
	assert.NilError(m.t, os.WriteFile(m.path(name), []byte(content), 0o644))
}

func (m machine) remove(name string) { assert.NilError(m.t, os.Remove(m.path(name))) }

// An artifact's content is its own reference.
func digestOf(ref artifact.Ref) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(ref.String()))) }

func (m machine) installer() Installer {
	return Installer{Conn: m, Fetch: func(_ context.Context, ref artifact.Ref) (artifact.File, error) {
		m.write("download", ref.String())
		return artifact.File{Path: m.path("download"), SHA256: digestOf(ref), Size: int64(len(ref.String()))}, nil
	}}
}

func (m machine) compare(services ...Service) []Delta {
	seen, err := Observe(context.Background(), m, services)
	assert.NilError(m.t, err)
	// Whoever runs the test stands in for root.
	for path, file := range seen.files {
		file.owner -= os.Getuid()
		seen.files[path] = file
	}
	return Compare(services, seen, func(ref artifact.Ref, digest string) bool { return digest == digestOf(ref) })
}

func (m machine) converge(services ...Service) error {
	for _, d := range m.compare(services...) {
		if len(d.Changes) == 0 {
			continue
		}
		assert.NilError(m.t, m.installer().Stage(context.Background(), d))
		if err := m.installer().Install(context.Background(), d, func() error { return nil }); err != nil {
			return err
		}
	}
	return nil
}

// pending lists every change as "ACTION SUBJECT", with paths relative to the root.
func (m machine) pending(services ...Service) string {
	var lines []string
	for _, d := range m.compare(services...) {
		for _, change := range d.Changes {
			lines = append(lines, string(change.Action)+" "+strings.TrimPrefix(change.Subject, m.root+"/"))
		}
	}
	return strings.Join(lines, ", ")
}
