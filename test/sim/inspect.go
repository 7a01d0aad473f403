package sim

import (
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"slipway/internal/pki"
)

// These are the scripts that only look at a machine.

// observe answers the questions of node.Observe.
func (m *Machine) observe(c call) error {
	_ = m.listProcesses(c)
	say := func(kind, value, name string) { c.out.WriteString(kind + " " + value + " " + name + "\n") }
	for service, record := range m.disk.Services {
		for _, path := range record.Paths {
			say("wrote", service, path)
		}
		if record.Stamp != "" {
			say("revision", service, record.Stamp)
		}
	}
	for line := range strings.Lines(c.stdin) {
		kind, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		digest, name, _ := strings.Cut(rest, " ")
		f := m.disk.Files[name]
		switch kind {
		case "masked", "text", "program":
			if f == nil {
				continue
			}
			say("mode", strconv.FormatUint(uint64(f.Mode), 8)+":0", name)
			say("digest", f.sha256(), name)
			if kind == "text" && f.sha256() != digest {
				say("content", "="+base64.StdEncoding.EncodeToString([]byte(f.Content)), name)
			}
		case "unit":
			say("state", m.unitState(name), name)
			if m.disk.Enabled[name] {
				say("enabled", "-", name)
			}
		case "data":
			if f != nil || strings.HasSuffix(name, "/member/wal") && m.disk.Etcd != nil {
				say("data", "-", name)
			}
		case "images":
			m.listImages(say)
		case "faults":
			if f != nil && m.tunnelLost {
				say("fault", digest, "the tunnel link slipway0 is missing")
			}
		case "link":
			if m.dataLinkDangles() {
				say("dangling", "-", name)
			}
		default:
			m.world.violate(knownOperations, "the simulator cannot observe %q", line)
		}
	}
	return nil
}

func (m *Machine) listProcesses(c call) error {
	const clockTick = 10 * time.Millisecond
	now := m.world.now
	for _, name := range c.args {
		p := process{born: m.bootedAt}
		d := m.daemonCalled(name)
		if d != nil {
			p = d.process(now)
		}
		// Only systemd and a pod's logs count restarts.
		if !strings.HasSuffix(name, ".service") && (d == nil || !d.pod) {
			p.restarts = -1
		}
		born := int64(p.born.Sub(m.bootedAt) / clockTick)
		uptime := int64(now.Sub(m.bootedAt) / clockTick)
		_, _ = fmt.Fprintf(c.out, "process %d:%d:%d:%d:boot-%d %s\n", p.pid, born, uptime, p.restarts, m.boot, name)
	}
	return nil
}

func (m *Machine) isActive(c call) error {
	if state := m.unitState(c.args[0]); state != "active" {
		return fmt.Errorf("%s is %s", c.args[0], state)
	}
	return nil
}

func (m *Machine) startTime(c call) error {
	at, started := m.units[c.args[0]]
	if !started {
		return fmt.Errorf("%s has not started", c.args[0])
	}
	c.println("started", at.Unix())
	return nil
}

func (m *Machine) checkRuntime(call) error {
	if !m.healthy(containerd) {
		return errors.New("containerd does not serve CRI")
	}
	return nil
}

func (m *Machine) countPodRestarts(c call) error {
	restarts := -1
	if d := m.daemons[c.args[0]]; d != nil {
		restarts = d.process(m.world.now).restarts
	}
	c.println(restarts)
	return nil
}

func (m *Machine) countUnitRestarts(c call) error {
	restarts := 0
	if d := m.daemonOfUnit(c.args[len(c.args)-1]); d != nil {
		restarts = d.process(m.world.now).restarts
	}
	c.println(restarts)
	return nil
}

func (m *Machine) printLog(c call) error {
	if d := m.daemonCalled(c.args[0]); d != nil && d.failure != nil {
		c.println(d.failure)
	}
	return nil
}

// printJournal takes --unit and its name first.
func (m *Machine) printJournal(c call) error {
	c.args = c.args[1:]
	return m.printLog(c)
}

func (m *Machine) sandboxGone(c call) error {
	if m.daemons[c.args[0]] != nil {
		return errors.New("its sandbox still runs")
	}
	return nil
}

func (m *Machine) isPaused(c call) error {
	if d := m.daemonCalled(c.args[0]); d == nil || d.pausedUntil.IsZero() {
		return errors.New("inactive")
	}
	return nil
}

func (m *Machine) printHostname(c call) error {
	c.println("uname-says", m.name())
	return nil
}

func (m *Machine) bootID() string { return fmt.Sprintf("%s/%d", m.hardware.ID, m.boot) }

func (m *Machine) printBoot(c call) error {
	c.println("slipway-boot", m.bootID(), false)
	return nil
}

// listPodsWithToken takes each pod to have the token that its kubelet fetched when that first reached the API.
func (m *Machine) listPodsWithToken(c call) error {
	d := m.daemons[kubelet]
	if d == nil || d.tokenSigner == nil {
		return nil
	}
	prefix, err := tokenPrefix(d.tokenSigner)
	if err == nil && prefix == c.args[1] {
		c.println("pod", "on-"+m.name())
	}
	return err
}

// tokenPrefix is how the tokens start that a service account key signs.
func tokenPrefix(key *file) (string, error) {
	private, err := ssh.ParseRawPrivateKey([]byte(key.text()))
	if err != nil {
		return "", err
	}
	public, err := x509.MarshalPKIXPublicKey(private.(crypto.Signer).Public())
	if err != nil {
		return "", err
	}
	encoded := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})
	return (&pki.Secrets{ServiceAccountPublic: string(encoded)}).TokenPrefix()
}
