package sim

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"slipway/internal/host"
)

// call is one command on a machine.
type call struct {
	args  []string
	stdin string
	out   *bytes.Buffer
}

func (c call) println(words ...any) { _, _ = fmt.Fprintln(c.out, words...) }

// script is what the simulator does in place of a script or a program. An error is an exit status of 1.
type script struct {
	run    func(*Machine, call) error
	writes bool
}

func reads(run func(*Machine, call) error) script  { return script{run, false} }
func writes(run func(*Machine, call) error) script { return script{run, true} }

// scripts holds each by the name that host.Script was given, or by what commandName makes of its arguments.
var scripts = map[string]script{
	"observe":         reads((*Machine).observe),
	"processes":       reads((*Machine).listProcesses),
	"disks":           reads((*Machine).listDisks),
	"active":          reads((*Machine).isActive),
	"started":         reads((*Machine).startTime),
	"check":           reads((*Machine).checkRuntime),
	"pod-restarts":    reads((*Machine).countPodRestarts),
	"systemctl show":  reads((*Machine).countUnitRestarts),
	"pod-log":         reads((*Machine).printLog),
	"unit-log":        reads((*Machine).printLog),
	"journalctl":      reads((*Machine).printJournal),
	"sandbox-gone":    reads((*Machine).sandboxGone),
	"paused":          reads((*Machine).isPaused),
	"hostname":        reads((*Machine).printHostname),
	"boot":            reads((*Machine).printBoot),
	"pod-tokens":      reads((*Machine).listPodsWithToken),
	"snapshots":       reads((*Machine).describeSnapshots),
	"saved":           reads((*Machine).hasSaved),
	"read-copy":       reads((*Machine).readCopy),
	"remains":         reads((*Machine).readEvidence),
	"await-release":   reads((*Machine).awaitRelease),
	"install":         writes((*Machine).install),
	"pull":            writes((*Machine).pull),
	"stamp":           writes((*Machine).stamp),
	"roll-back":       writes((*Machine).rollBack),
	"restamp":         writes((*Machine).restamp),
	"retire":          writes((*Machine).retire),
	"stop":            writes((*Machine).disableUnit),
	"stop-until-boot": writes((*Machine).stopUntilBoot),
	"suspend":         writes((*Machine).suspend),
	"resume":          writes((*Machine).resume),
	"remove-manifest": writes((*Machine).removeManifest),
	"signal-pod":      writes((*Machine).signalPod),
	"pause":           writes((*Machine).pause),
	"unpause":         writes((*Machine).endPause),
	"claim":           writes((*Machine).claim),
	"packages":        writes((*Machine).installPackages),
	"uninstall":       writes((*Machine).uninstall),
	"reboot":          writes((*Machine).reboot),
	"login":           writes((*Machine).editLoginKeys),
	"swap-copy":       writes((*Machine).swapCopy),
	"set-aside":       writes((*Machine).setDataAside),
	"reseed":          writes((*Machine).restoreSnapshot),
	"place-seed":      writes((*Machine).useRestoredData),
	"redirect":        writes((*Machine).setRedirects),
	"clear-pods":      writes((*Machine).clearPods),
	"kubeadm":         writes((*Machine).kubeadmPhase),
	etcdGuardScript:   writes(func(m *Machine, _ call) error { return m.checkEtcdData() }),

	// These work on the kernel and on systemd's own memory, which are not simulated.
	"systemctl daemon-reload": writes(doNothing),
	"cgroup-driver.sh":        writes(doNothing),
	"empty-chains.sh":         writes(doNothing),

	"read-data-file":   reads((*Machine).printDataFile),
	"read-backup-note": reads((*Machine).printBackupNote),
	"note-backup":      writes((*Machine).noteBackup),

	"end-controllers":             writes((*Machine).endRKE2Controllers),
	"end.sh":                      writes((*Machine).endRKE2APIServer),
	"clear-server":                writes((*Machine).clearRKE2Server),
	"receive-snapshot":            writes((*Machine).receiveRKE2Snapshot),
	"rke2 server --cluster-reset": writes((*Machine).resetRKE2Cluster),
	"rke2 certificate rotate":     writes((*Machine).rotateRKE2Certificates),
	"rke2 secrets-encrypt status": reads((*Machine).printRKE2Keys),
	"rke2":                        writes((*Machine).advanceRKE2Keys),
}

func doNothing(*Machine, call) error { return nil }

// commandName returns the key in scripts, and the arguments that follow it.
func commandName(argv []string) (name string, args []string) {
	program := path.Base(argv[0])
	switch {
	case program == "sh" && argv[1] == "-euc":
		return argv[3], argv[4:]
	case program == "sh" && argv[1] == "-c" && strings.Contains(argv[2], "/end.sh pods "+apiServer):
		return "end.sh", nil
	case program == "sh":
		return path.Base(argv[1]), argv[2:]
	case program == "systemctl":
		return program + " " + argv[1], argv[2:]
	}
	return program, argv[1:]
}

// exitStatus is the failure of a script that exits with another status than 1.
type exitStatus struct {
	error
	status int
}

func (h sshHost) Run(ctx context.Context, cmd host.Cmd) error {
	name, args := commandName(cmd.Argv)
	if name == "stage" {
		return h.receivePrograms(ctx, cmd)
	}
	script, known := scripts[name]
	if !known {
		return h.unsupported("the command " + cmd.String())
	}
	c := call{args: args, out: &bytes.Buffer{}}
	if cmd.Stdin != nil {
		var stdin strings.Builder
		if _, err := io.Copy(&stdin, cmd.Stdin); err != nil {
			return err
		}
		c.stdin = stdin.String()
	}
	if err := h.awaitAPIFor(ctx, name, args); err != nil {
		return err
	}
	err := h.over(ctx, operation{h.name, describeCommand(name, args), script.writes}, func(m *Machine) error {
		err := script.run(m, c)
		if err == nil {
			return nil
		}
		exit := &host.ExitError{Command: cmd.String(), Status: 1, Stderr: err.Error()}
		if other, ok := errors.AsType[exitStatus](err); ok {
			exit.Status = other.status
		}
		return exit
	})
	if cmd.Stdout != nil {
		_, _ = cmd.Stdout.Write(c.out.Bytes())
	}
	return err
}

// describeCommand leaves out the arguments that are random, since latencies are drawn from the result.
func describeCommand(name string, args []string) string {
	switch name {
	case "install", "stamp", "roll-back", "retire", "stop", "stop-until-boot",
		"suspend", "resume", "remove-manifest", "pause", "unpause", "login":
		return name + " " + args[0]
	case "kubeadm", "rke2":
		return name + " " + strings.Join(args[:min(4, len(args))], " ")
	}
	return name
}

// receivePrograms is the far end of a node.Uploader.
func (h sshHost) receivePrograms(ctx context.Context, cmd host.Cmd) error {
	input := bufio.NewReaderSize(cmd.Stdin, 256)
	for {
		line, err := input.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		var length, size int
		var form, service, destination string
		if _, err := fmt.Sscan(line, &length, &form, &size, &service, &destination); err != nil {
			return err
		}
		content := make([]byte, length)
		if _, err := io.ReadFull(input, content); err != nil {
			return err
		}
		err = h.over(ctx, write(h.name, "stage "+destination), func(m *Machine) error {
			m.disk.Staged[service+" "+destination] = &file{Content: string(content), Mode: 0o755}
			return nil
		})
		if err != nil {
			return err
		}
		if _, err := io.WriteString(cmd.Stdout, "staged\n"); err != nil {
			return err
		}
	}
}
