package local

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/wait"
)

const (
	docker = "docker"
	podman = "podman"
)

// engine drives Docker or Podman through the part of their command lines that they share.
type engine struct {
	name string
	log  *slog.Logger
	// cachedInfo is set by the first call of info that succeeds.
	cachedInfo atomic.Pointer[engineInfo]
}

// findEngine returns the named engine, or else the first that answers.
func findEngine(ctx context.Context, name string, log *slog.Logger) (*engine, error) {
	if name != "" {
		return &engine{name: name, log: log}, nil
	}
	var failures []error
	for _, name := range []string{docker, podman} {
		e := &engine{name: name, log: log}
		version, err := e.output(ctx, "version")
		client, _, _ := strings.Cut(version, "\n")
		if name == docker && strings.Contains(client, "Podman") {
			// The podman-docker package answers to Docker's name, but needs Podman's flags.
			continue
		}
		if err == nil {
			return e, nil
		}
		if ctx.Err() != nil {
			return nil, err
		}
		failures = append(failures, err)
	}
	return nil, fail.Refused.Errorf("no container engine answers:\n%w", errors.Join(failures...)).
		Then("install and start Docker or Podman")
}

func (e *engine) run(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	return e.runWith(ctx, nil, stdin, stdout, args)
}

func (e *engine) runWith(ctx context.Context, attr *syscall.SysProcAttr, stdin io.Reader, stdout io.Writer, args []string) error {
	started := time.Now()
	cmd := exec.CommandContext(ctx, e.name, args...)
	cmd.SysProcAttr = attr
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	cmd.WaitDelay = 2 * time.Second
	err := cmd.Run()
	label := e.name + " " + strings.Join(args[:min(3, len(args))], " ")
	e.log.Debug("engine", "command", label, "took", time.Since(started).Round(time.Millisecond), "ok", err == nil)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%s: %w", label, context.Cause(ctx))
	}
	message := strings.TrimSpace(stderr.String())
	return fmt.Errorf("%s: %w: %s", label, err, message[max(0, len(message)-2000):])
}

// change runs a command that alters containers or networks. An engine that is killed part way leaves
// addresses and mounts behind, so these few seconds of work are allowed to finish after Ctrl-C.
func (e *engine) change(ctx context.Context, args ...string) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), wait.Stretched(ctx, 2*time.Minute))
	defer cancel()
	return e.runWith(ctx, ownProcessGroup(), nil, nil, args)
}

// output runs a command that only reads.
func (e *engine) output(ctx context.Context, args ...string) (string, error) {
	limit := wait.Stretched(ctx, time.Minute)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %s", limit))
	defer cancel()
	var out bytes.Buffer
	err := e.run(ctx, nil, &out, args...)
	return strings.TrimSpace(out.String()), err
}

// readFile copies a file out of a container. exec would start a process in the container's root cgroup,
// and systemd cannot enable controllers on cgroup v2 while one is there.
func (e *engine) readFile(ctx context.Context, id, path string) ([]byte, error) {
	var archive bytes.Buffer
	if err := e.run(ctx, nil, &archive, "cp", id+":"+path, "-"); err != nil {
		return nil, err
	}
	file := tar.NewReader(&archive)
	if _, err := file.Next(); err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return io.ReadAll(file)
}

func decode[T any](ctx context.Context, e *engine, args ...string) (T, error) {
	var value T
	out, err := e.output(ctx, args...)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal([]byte(out), &value); err != nil {
		return value, fmt.Errorf("reading the output of %s %s: %w", e.name, args[0], err)
	}
	return value, nil
}

// engineInfo is what must be known of an engine before creating something with it.
type engineInfo struct {
	arch string
	// routable is set where this computer reaches containers at their own addresses.
	routable bool
	rootless bool
	// native is set where containers run on this computer's own kernel.
	native bool
}

// info asks the engine about itself, the first time.
func (e *engine) info(ctx context.Context) (engineInfo, error) {
	if cached := e.cachedInfo.Load(); cached != nil {
		return *cached, nil
	}
	read := e.podmanInfo
	if e.name == docker {
		read = e.dockerInfo
	}
	info, err := read(ctx)
	if err != nil {
		return info, err
	}
	info.native = info.native && runtime.GOOS == "linux"
	info.routable = info.native && !info.rootless
	e.cachedInfo.Store(&info)
	return info, nil
}

func (e *engine) dockerInfo(ctx context.Context) (engineInfo, error) {
	info, err := decode[struct {
		Architecture, OperatingSystem string
		SecurityOptions               []string
	}](ctx, e, "info", "--format", "{{json .}}")
	return engineInfo{
		arch:     host.GoArch(info.Architecture),
		rootless: slices.Contains(info.SecurityOptions, "name=rootless"),
		native:   !strings.Contains(info.OperatingSystem, "Docker Desktop"),
	}, err
}

// podmanInfo avoids `podman info` where it can, since that spends a second asking the package manager.
func (e *engine) podmanInfo(ctx context.Context) (engineInfo, error) {
	version, err := decode[struct{ Server *struct{ OsArch string } }](ctx, e, "version", "--format", "{{json .}}")
	if err != nil || version.Server == nil {
		return engineInfo{arch: runtime.GOARCH, native: true, rootless: os.Geteuid() != 0}, err
	}
	rootless, err := e.output(ctx, "info", "--format", "{{.Host.Security.Rootless}}")
	return engineInfo{arch: path.Base(version.Server.OsArch), rootless: rootless == "true"}, err
}
