package smoke

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"slipway/internal/kube"
	"slipway/internal/wait"
)

// probeLimit is how long one probe waits for its answer.
const probeLimit = 3 * time.Second

// probe is a command for a pod to run.
type probe struct {
	// command is split at spaces. It holds only addresses and DNS names.
	command string
	// want is what its output must hold. The last line of that is "exit STATUS".
	want   string
	passed bool
}

const succeeds = "exit 0"

// failed is false for a probe that was not tried.
func (p *probe) failed() bool { return p != nil && !p.passed }

func webURL(address string) string {
	return "http://" + net.JoinHostPort(address, strconv.Itoa(kube.SmokePort))
}

func fetch(address, want string) *probe {
	return &probe{command: "wget -q -O - " + webURL(address), want: want}
}

func fetchLarge(address string) *probe {
	return &probe{command: fmt.Sprintf("wget -q -O /dev/null %s/packet %[1]s/stream", webURL(address)), want: succeeds}
}

// lookUp returns a probe that resolves the name at the server, or at the pod's own if that is "".
// Only an answer has the word Name.
func lookUp(name, server string) *probe {
	return &probe{command: "nslookup -type=a " + name + ". " + server, want: "Name:"}
}

// probeScript takes a limit in seconds and some commands. It runs them all at once, and puts each one's number before its output.
const probeScript = `limit=$1 number=0; shift
for command; do
	{ timeout "$limit" $command 2>&1; echo "exit $?"; } | sed "s/^/$number /" &
	number=$((number + 1))
done
wait`

// probeFromEach has each pod run its probes, and again those that fail. It returns an error only if a pod could not run them.
func (t *test) probeFromEach(ctx context.Context, limit time.Duration, probesOf func(*pod) []*probe) error {
	errSomeFail := errors.New("some probes fail")
	return t.eachPod(func(p *pod) error {
		pending := slices.DeleteFunc(probesOf(p), func(probe *probe) bool { return probe == nil })
		err := retry(ctx, limit, func() error {
			if err := t.probeOnce(ctx, p, pending); err != nil {
				return fmt.Errorf("the pod on %s stopped answering: %w", p.node.Name, err)
			}
			pending = slices.DeleteFunc(pending, func(probe *probe) bool { return probe.passed })
			if len(pending) > 0 {
				return errSomeFail
			}
			return nil
		})
		if errors.Is(err, errSomeFail) {
			return nil
		}
		return err
	})
}

func (t *test) probeOnce(ctx context.Context, p *pod, probes []*probe) error {
	// The request itself has 15 seconds.
	limit := min(wait.Stretched(ctx, probeLimit), 10*time.Second)
	argv := []string{"sh", "-c", probeScript, "probes", strconv.Itoa(int(limit.Seconds()))}
	for _, probe := range probes {
		argv = append(argv, probe.command)
	}
	out, err := t.namespace.Exec(ctx, p.name, argv...)
	for line := range strings.Lines(out) {
		prefix, text, _ := strings.Cut(line, " ")
		number, err := strconv.Atoi(prefix)
		if err == nil && number < len(probes) && strings.Contains(text, probes[number].want) {
			probes[number].passed = true
		}
	}
	return err
}

// firstProbes makes and returns all the pod's probes that need no new Service.
func (p *pod) firstProbes(t *test, dnsPods []kube.DNSPod) []*probe {
	p.small, p.large, p.dnsPods = map[*pod]*probe{}, map[*pod]*probe{}, map[kube.DNSPod]*probe{}
	var probes []*probe
	for _, peer := range t.peersOf(p) {
		p.small[peer], p.large[peer] = fetch(peer.address, peer.name+"\n"), fetchLarge(peer.address)
		probes = append(probes, p.small[peer], p.large[peer])
	}
	name := "kubernetes.default.svc." + t.Domain
	p.dns = lookUp(name, "")
	// The Service picks a pod at random, so one that works would hide the others.
	for _, server := range dnsPods[:min(len(dnsPods), maxPeers)] {
		p.dnsPods[server] = lookUp(name, server.Address)
		probes = append(probes, p.dnsPods[server])
	}
	if p.outside.resolves {
		p.outsideDNS = lookUp(t.OutsideName, "")
	}
	p.egress = p.outside.probe()
	return append(probes, p.dns, p.outsideDNS, p.egress)
}

// maxPeers bounds one pod's work. Traffic goes both ways, so every pair is tried among up to twice as many nodes.
const maxPeers = 64

// peersOf returns the pods that it probes: those that follow it in the list, going on from the start.
func (t *test) peersOf(p *pod) []*pod {
	place := slices.Index(t.pods, p)
	peers := slices.Concat(t.pods[place+1:], t.pods[:place])
	return peers[:min(len(peers), maxPeers)]
}
