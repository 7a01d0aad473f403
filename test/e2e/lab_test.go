//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
	containers "slipway/internal/infra/local"
	"slipway/internal/infra/static"
	"slipway/internal/plan"
	"slipway/test/harness"
)

// A lab's networks. The tests have an address only on the first.
const (
	front = iota + 1
	back
	deep
)

// boxEntry takes a public key and a script that makes the box odd.
const boxEntry = `
if [ ! -e /home/ops ]; then
	ssh-keygen -q -t ed25519 -N '' -C '' -f /etc/ssh/ssh_host_ed25519_key
	systemd-id128 new >/etc/machine-id
	useradd --create-home --shell /bin/bash ops
	for home in /root /home/ops; do mkdir -p $home/.ssh && echo "$1" >$home/.ssh/authorized_keys; done
	echo 'ops ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ops
	sshd() { printf '%s\n' "$@" >>/etc/ssh/sshd_config.d/odd.conf; }
	eval "$2"
fi
mkdir -p /run/sshd
/usr/sbin/sshd -E /var/log/sshd
echo up
exec sleep infinity`

// lab is a user with boxes: containers that run a real sshd and nothing else, and so start in a moment.
// It drives the ssh provider in this process, and plays the state and the person at the terminal.
type lab struct {
	*harness.User
	t     *testing.T
	id    string
	boxes int

	record infra.Record
	// trusting answers questions about host keys, and password any other. Without one there is no terminal.
	trusting bool
	password string
	asked    []string
}

type box struct {
	lab             *lab
	container, addr string
	place           int
	networks        []int
}

func newLab(t *testing.T) *lab {
	l := &lab{User: harness.NewUser(t), t: t, id: harness.Unique(), trusting: true}
	t.Setenv("HOME", l.Home)
	t.Setenv("SSH_AUTH_SOCK", "")
	l.Write(t, "ssh_config", "")
	l.keygen("key")
	for network := front; network <= deep; network++ {
		l.run("ip", "link", "add", l.bridge(network), "up", "type", "bridge")
		t.Cleanup(func() { assert.Check(t, exec.Command("ip", "link", "delete", l.bridge(network)).Run()) })
	}
	l.run("ip", "address", "add", labAddress(front, 1)+"/24", "dev", l.bridge(front))
	t.Cleanup(func() {
		remove := []string{"rm", "--force", "--ignore", "--time", "0"}
		for n := range l.boxes {
			remove = append(remove, l.container(n))
		}
		assert.Check(t, l.boxes == 0 || exec.Command("podman", remove...).Run() == nil)
	})
	return l
}

func labAddress(network, place int) string { return fmt.Sprintf("10.20%d.0.%d", network, place) }
func (l *lab) bridge(network int) string   { return fmt.Sprintf("lab%.8s%d", l.id, network) }
func (l *lab) container(n int) string      { return fmt.Sprintf("lab-%s-%d", l.id, n) }

func (l *lab) run(argv ...string) string {
	l.t.Helper()
	return l.Run(l.t, argv...).OK(l.t)
}

func (l *lab) keygen(name string, flags ...string) {
	l.run(append([]string{"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", name}, flags...)...)
}

// box boots a host on the given networks, or else on the front one. Its addr is on the first of them.
func (l *lab) box(name, oddity string, networks ...int) *box {
	l.t.Helper()
	if networks == nil {
		networks = []int{front}
	}
	b := &box{lab: l, container: l.container(l.boxes), place: 10 + l.boxes, networks: networks}
	b.addr = labAddress(networks[0], b.place)
	l.boxes++
	global, quirks := containers.PodmanQuirks()
	l.Podman(l.t, slices.Concat(global, []string{"run", "--detach", "--pull", "never", "--network", "none", "--name", b.container, "--hostname", name},
		[]string{"--cap-add", "SYS_CHROOT,AUDIT_WRITE", "--http-proxy=false", "--add-host", name + ":127.0.1.1", "--log-driver", "k8s-file"}, quirks,
		[]string{string(harness.Debian12), "sh", "-euc", boxEntry, "entry", strings.TrimSpace(l.Read(l.t, "key.pub")), oddity})...)
	b.plugIn(1)
	return b
}

func (b *box) plugIn(boots int) {
	l := b.lab
	harness.Eventually(l.t, "sshd", func() error {
		logs := l.Run(l.t, "podman", "logs", b.container)
		assert.Equal(l.t, logs.Stderr, "")
		if strings.Count(logs.Stdout, "up\n") < boots {
			return errors.New("it has not started")
		}
		return nil
	})
	for i, network := range b.networks {
		b.addLink("eth"+strconv.Itoa(i), network, labAddress(network, b.place)+"/24")
	}
}

func (b *box) addLink(name string, network int, prefix string) {
	l := b.lab
	// The MAC address survives a restart, or its neighbours would go on sending to the old one.
	l.run("sh", "-euc", `pid=$(podman inspect --format '{{.State.Pid}}' "$1")
		ip link add name "v$pid$2" up master "$3" type veth peer name "$2" address "$5" netns "$pid"
		nsenter -t "$pid" -n sh -ec 'ip address add "$2" dev "$1"; ip link set "$1" up' sh "$2" "$4"`,
		"sh", b.container, name, l.bridge(network), prefix, fmt.Sprintf("02:00:00:00:%02x:%02x", network, b.place))
}

func (b *box) restart() {
	b.lab.Podman(b.lab.t, "restart", "--time", "0", b.container)
	b.plugIn(2)
}

func (b *box) sh(script string, args ...string) string {
	b.lab.t.Helper()
	return b.lab.run(append([]string{"podman", "exec", b.container, "sh", "-euc", script, "sh"}, args...)...)
}

func (b *box) hostKey(kind string) string {
	return b.sh(`cut -d ' ' -f 1,2 "/etc/ssh/ssh_host_$1_key.pub"`, kind)
}

// replaceHostKey needs no restart, since sshd reads its keys again for each connection.
func (b *box) replaceHostKey() string {
	b.sh(`rm /etc/ssh/ssh_host_ed25519_key; ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key`)
	return b.hostKey("ed25519")
}

func (b *box) logged(text string) int { return strings.Count(b.sh("cat /var/log/sshd"), text) }

// entry is the box in a pool's hosts, with any further keys.
func (b *box) entry(more ...string) string {
	return "{" + strings.Join(append([]string{"address: " + b.addr}, more...), ", ") + "}"
}

type labStore struct{ *lab }

func (l labStore) Read() infra.Record { return l.record }

func (l labStore) Write(_ context.Context, change func(*infra.Record)) error {
	machines := map[string]infra.Identity{}
	maps.Copy(machines, l.record.Machines)
	l.record.Machines = machines
	change(&l.record)
	return nil
}

func (l *lab) TrustHostKey(_ context.Context, host, fingerprint string) error {
	if l.asked = append(l.asked, host); !l.trusting {
		return fail.Refused.Errorf("%s is not known: %s", host, fingerprint).Then("trust it")
	}
	return nil
}

func (l *lab) Password(_ context.Context, question string) (string, error) {
	if l.asked = append(l.asked, question); l.password == "" {
		return "", errors.New("there is no terminal to ask on")
	}
	return l.password, nil
}

// usual is the provider's settings in most tests.
const usual = "user: ops, key: key"

// labFile puts the first host in one pool and the rest in another.
func labFile(settings string, hosts []string) string {
	if !strings.Contains(settings, "knownHosts") {
		settings += ", knownHosts: known_hosts"
	}
	file := fmt.Sprintf("apiVersion: slipway/v1\nname: lab\nprovider: {ssh: {config: ssh_config, %s}}\npools:\n"+
		"- {name: first, roles: [control-plane, etcd], hosts: [%s]}\n", strings.TrimPrefix(settings, ", "), hosts[0])
	if len(hosts) > 1 {
		file += "- {name: rest, roles: [worker], hosts: [" + strings.Join(hosts[1:], ", ") + "]}\n"
	}
	return file
}

// look is one run of slipway, as far as having observed the hosts.
type look struct {
	infra.Observation
	*infra.Layout
	t *testing.T
}

func (l *lab) observe(settings string, hosts ...string) look {
	l.t.Helper()
	return l.observeWith(l.open(settings, hosts...), infra.Query{Record: l.record})
}

// open returns a new provider, as a new run of slipway would have.
func (l *lab) open(settings string, hosts ...string) infra.Provider {
	l.t.Helper()
	cfg, err := config.Parse([]byte(labFile(settings, hosts)), config.Source{Name: "lab", Dir: l.Home})
	assert.NilError(l.t, err)
	l.asked = nil
	provider := static.New(infra.Cluster{Config: cfg, Now: time.Now, Store: labStore{l}, Log: slog.New(slog.DiscardHandler), User: l})
	l.t.Cleanup(provider.Close)
	return provider
}

func (l *lab) observeWith(provider infra.Provider, query infra.Query) look {
	l.t.Helper()
	seen, err := provider.Observe(harness.Context(l.t), query)
	assert.NilError(l.t, err)
	return look{seen, seen.Layout(), l.t}
}

// usable demands that the nodes are these, and that each runs a command as root.
func (k look) usable(names ...string) look {
	k.t.Helper()
	var have []string
	for _, n := range k.Nodes {
		assert.NilError(k.t, k.Machines[n.Name].Trouble)
		assert.Equal(k.t, k.Machines[n.Name].Status, infra.Running)
		assert.Equal(k.t, k.output(n.Name, "id -u; cat", "input"), "0\ninput")
		have = append(have, n.Name)
	}
	assert.DeepEqual(k.t, have, names)
	return k
}

func (k look) output(name, script, input string) string {
	k.t.Helper()
	out, err := host.Output(k.t.Context(), k.Conn(name), host.Script("test", script).Reading(strings.NewReader(input)))
	assert.NilError(k.t, err)
	return out
}

// refused demands that the file's nth host is unusable for a reason with these texts, and with a next action.
func (k look) refused(n int, texts ...string) look {
	k.t.Helper()
	machine := k.Machines[k.Nodes[n].Name]
	for _, text := range append(texts, "\nnext: ") {
		assert.ErrorContains(k.t, machine.Trouble, text)
	}
	assert.Equal(k.t, machine.Status, infra.Unusable)
	assert.Equal(k.t, fail.KindOf(machine.Trouble), fail.Refused)
	return k
}

// apply runs the provider's steps and returns their changes.
func (k look) apply() (changes []plan.Change) {
	k.t.Helper()
	planned, err := k.Plan(k.t.Context(), infra.Inputs{})
	assert.NilError(k.t, err)
	assert.NilError(k.t, plan.CheckComplete(planned.Steps))
	for _, step := range planned.Steps {
		assert.NilError(k.t, step.Run(k.t.Context()))
		changes = append(changes, step.Changes...)
	}
	return changes
}

// startAgent runs an ssh-agent that holds these keys, for this process and for the user's commands.
func (l *lab) startAgent(keys ...string) {
	socket := l.Path("agent")
	l.Start(l.t, "ssh-agent", "-D", "-a", socket)
	harness.Eventually(l.t, "the agent", func() error {
		conn, err := net.Dial("unix", socket)
		if err == nil {
			err = conn.Close()
		}
		return err
	})
	l.Env = append(l.Env, "SSH_AUTH_SOCK="+socket)
	l.t.Setenv("SSH_AUTH_SOCK", socket)
	l.run(append([]string{"ssh-add"}, keys...)...)
}
