//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// specVariable holds the digest of what a process was started with, where a later supervisor can read it.
const specVariable = "RKE2_STANDIN_SPEC="

// process stands in for a static pod, which outlives the supervisor, unless it is attached.
type process struct {
	name     string
	args     []string
	env      []string
	attached bool
	// before is a shell script to run ahead of each start.
	before string
}

// keep returns once a process with these settings has been started or found, and starts it again whenever it dies.
func (n *node) keep(ctx context.Context, p process) error {
	program := n.payload.dir + "/bin/" + p.name
	pid, spec := find(p.name)
	if pid == 0 || p.attached || spec != p.spec(program) {
		terminate(pid)
		var err error
		if pid, err = p.start(ctx, program); err != nil {
			return err
		}
	}
	n.keepers.Go(func() {
		for deaths, started := 0, time.Now(); pause(ctx, time.Second); {
			if alive(pid) {
				continue
			}
			if deaths++; time.Since(started) > time.Minute {
				deaths = 1
			}
			log.Printf("%s has exited", p.name)
			p.leavePodLog(deaths)
			if !pause(ctx, time.Duration(min(deaths, 5))*time.Second) {
				return
			}
			var err error
			if pid, err = p.start(ctx, program); err != nil {
				log.Print(err)
			}
			started = time.Now()
		}
		if p.attached {
			terminate(pid)
		}
	})
	return nil
}

func (p process) logPath() string { return agentDir + "/logs/" + p.name + ".log" }

// leavePodLog puts the end of its log where a kubelet would keep it.
func (p process) leavePodLog(restarts int) {
	lines := strings.Split(strings.TrimSpace(string(read(p.logPath()))), "\n")
	var text []byte
	for _, line := range lines[max(0, len(lines)-10):] {
		text = fmt.Appendf(text, "%s stderr F %s\n", time.Now().Format(time.RFC3339), line)
	}
	if err := write(fmt.Sprintf("/var/log/pods/kube-system_%s-node_0/%[1]s/%d.log", p.name, restarts), text); err != nil {
		log.Print(err)
	}
}

// spec covers the files that the arguments name, as a static pod's UID covers those that it mounts.
func (p process) spec(program string) string {
	all := []byte(program + strings.Join(p.env, "\x00"))
	for _, arg := range p.args {
		all = append(append(all, 0), arg...)
		if name, path, _ := strings.Cut(arg, "="); filepath.IsAbs(path) && !strings.Contains(name, "log-") {
			all = append(all, read(path)...)
		}
	}
	return digest(all)
}

func (p process) start(ctx context.Context, program string) (int, error) {
	if p.before != "" {
		if err := command(ctx, p.before, "sh"); err != nil {
			log.Print(err)
		}
	}
	if err := os.MkdirAll(filepath.Dir(p.logPath()), 0o755); err != nil {
		return 0, err
	}
	out, err := os.OpenFile(p.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	defer func() { _ = out.Close() }()
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return among("NOTIFY_SOCKET JOURNAL_STREAM", name) || p.name != "containerd" && strings.HasSuffix(strings.ToUpper(name), "_PROXY")
	})
	cmd := exec.Command(program, p.args...)
	cmd.Args[0], cmd.Dir, cmd.Stdout, cmd.Stderr = p.name, "/", out, out
	cmd.Env = append(slices.Concat(env, p.env), "PATH="+binDir+":"+os.Getenv("PATH"), specVariable+p.spec(program))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	log.Printf("Running %s %s", p.name, strings.Join(p.args, " "))
	pid := cmd.Process.Pid
	go func() { _ = cmd.Wait() }()
	return pid, nil
}

// find returns the process of that name that some supervisor started, or 0.
func find(name string) (pid int, spec string) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		if !strings.HasPrefix(string(read(dir+"/cmdline")), name+"\x00") {
			continue
		}
		for entry := range strings.SplitSeq(string(read(dir+"/environ")), "\x00") {
			if spec, ours := strings.CutPrefix(entry, specVariable); ours {
				pid, _ = strconv.Atoi(filepath.Base(dir))
				return pid, spec
			}
		}
	}
	return 0, ""
}

func alive(pid int) bool { return pid > 0 && syscall.Kill(pid, 0) == nil }

func terminate(pid int) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if !alive(pid) {
			return
		}
		_ = syscall.Kill(pid, signal)
		for deadline := time.Now().Add(30 * time.Second); alive(pid) && time.Now().Before(deadline); {
			time.Sleep(50 * time.Millisecond)
		}
	}
}

func stop(names ...string) {
	for _, name := range names {
		pid, _ := find(name)
		terminate(pid)
	}
}

func command(ctx context.Context, stdin string, argv ...string) error {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(argv, " "), err, bytes.TrimSpace(out))
	}
	return nil
}
