package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// fakeProvider lays machines out as the real one does, but none exists and none can be dialled.
type fakeProvider struct{ infra.Provider }

func (p fakeProvider) Observe(_ context.Context, query infra.Query) (infra.Observation, error) {
	return fakeObservation{layout: p.Sketch(query.Record)}, nil
}

func (fakeProvider) Attach(context.Context) (infra.Connector, error) { return fakeObservation{}, nil }

type fakeObservation struct {
	infra.Observation
	layout *infra.Layout
}

func (o fakeObservation) Layout() *infra.Layout               { return o.layout.Clone() }
func (fakeObservation) CanMake(context.Context, string) error { return nil }

func (o fakeObservation) Plan(_ context.Context, inputs infra.Inputs) (*infra.Changes, error) {
	run := func(context.Context) error { return errNoMachine }
	changes := &infra.Changes{}
	for _, name := range slices.Sorted(maps.Keys(o.layout.Machines)) {
		step := plan.Step{ID: infra.MachineStep(name), Run: run}
		if o.layout.HasFirewall {
			step.Node = name
		}
		if !slices.Contains(inputs.Skip, name) {
			changes.Steps = append(changes.Steps, step)
		}
	}
	if o.layout.HasFirewall {
		changes.Steps = append(changes.Steps, plan.Step{ID: infra.BalancerStep, Run: run})
	}
	return changes, nil
}

var errNoMachine = errors.New("there is no such machine")

func (fakeObservation) Conn(string) *host.SSH {
	return host.NewSSH(func(context.Context) (host.Target, error) { return host.Target{}, errNoMachine }, slog.New(slog.DiscardHandler))
}

// fakeSource holds every artifact, with the same digest.
type fakeSource struct{ artifact.Source }

func (fakeSource) Resolve(_ context.Context, want artifact.Versions) (artifact.Versions, error) {
	return artifact.Defaults(want), nil
}
func (fakeSource) Check(context.Context, artifact.Ref) error { return nil }
func (fakeSource) HoldsImages() bool                         { return true }
func (fakeSource) Fetch(context.Context, artifact.Ref) (artifact.File, error) {
	return artifact.File{Path: os.DevNull, SHA256: "genuine"}, nil
}

// isolate keeps the user's identity out of the test.
func isolate(t *testing.T) {
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "AppData"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv("SLIPWAY_IDENTITY", "")
}

func open(t assert.TestingT, dir, file string) *Cluster {
	cfg, err := config.Parse([]byte("apiVersion: slipway/v1\nname: demo\nprovider: {local: {}}\n"+file), config.Source{Name: "test", Dir: dir})
	assert.NilError(t, err)
	c, err := Open(context.Background(), cfg, Options{Write: true, Log: slog.New(slog.DiscardHandler), Now: time.Now})
	assert.NilError(t, err)
	c.provider, c.source = fakeProvider{c.provider}, fakeSource{}
	return c
}

// create leaves the state as a first apply does.
func create(t assert.TestingT, dir, file string) {
	c := open(t, dir, file)
	defer c.Close()
	p, err := c.Plan(context.Background())
	assert.NilError(t, err)
	for _, step := range p.Steps {
		if slices.Contains([]string{recordStep, certificatesStep, artifactsStep}, step.ID) {
			assert.NilError(t, step.Run(context.Background()))
		}
	}
	layout := c.sketch()
	assert.NilError(t, c.ledger.write(context.Background(), func(r *record) {
		r.Infra.Balancer = layout.Balancer
		for name, n := range r.Nodes {
			n.HoldsData = slices.Contains(n.Roles, config.Etcd)
			r.Nodes[name] = n
			r.Infra.Machines[name] = infra.Identity{Address: layout.Machines[name].Address, PrivateAddress: layout.Machines[name].Address}
		}
	}))
}

// condition is what has happened to one service since the last apply.
type condition string

const (
	intact  condition = "intact"
	edited  condition = "edited"
	stopped condition = "stopped"
	wiped   condition = "wiped"
	// outdated is a service that runs an older version.
	outdated condition = "outdated"
)

// report is a machine that answers every command with the same text.
type report struct {
	host.Conn
	text string
}

func (r report) Run(_ context.Context, cmd host.Cmd) error {
	_, err := io.WriteString(cmd.Stdout, r.text)
	return err
}

func describeService(s node.Service, d condition) string {
	var b strings.Builder
	made := ""
	if s.Pod != "" && d != stopped {
		made = "manifest"
		fmt.Fprintf(&b, "digest %s %s\n", made, s.Pod)
	}
	if d != edited && d != outdated {
		fmt.Fprintf(&b, "revision %s %s%s\n", s.Name, s.Revision(), made)
	}
	for _, f := range s.Files {
		fmt.Fprintf(&b, "wrote %s %s\nmode %o:0 %[2]s\ndigest %[4]x %[2]s\n", s.Name, f.Path, uint32(f.Mode), sha256.Sum256(f.Content))
	}
	digest := "genuine"
	if d == outdated {
		digest = "older"
	}
	for _, p := range s.Programs {
		fmt.Fprintf(&b, "mode 755:0 %s\ndigest %s %[1]s\n", p.Path, digest)
	}
	if d != stopped && s.Unit != "" {
		fmt.Fprintf(&b, "state active %s\nenabled - %[1]s\n", s.Unit)
	}
	if d != wiped {
		fmt.Fprintf(&b, "data - %s\n", s.Data)
	}
	return b.String()
}

// planRunning plans a cluster whose machines all run, and whose running services are healthy.
func planRunning(t assert.TestingT, c *Cluster, driftOf func(*member, node.Service) condition) (*planner, *plan.Plan, error) {
	ctx, layout := context.Background(), c.sketch()
	p := &planner{survey: c.survey(ctx, layout, c.newDraft(layout, c.wantedVersions()), 0), before: c.ledger.read()}
	for _, m := range p.members {
		held, err := c.copyOf(p.before)
		assert.NilError(t, err)
		machine := report{text: fmt.Sprintf("mode 600:0 %s\ndigest %x %[1]s\n", node.CopyPath, sha256.Sum256(held))}
		for _, s := range m.services {
			machine.text += describeService(s, driftOf(m, s))
		}
		seen, err := node.Observe(ctx, machine, m.services)
		assert.NilError(t, err)
		m.status, m.seen = infra.Running, seen
		if err := p.compare(ctx, m); err != nil {
			return nil, nil, err
		}
		for name := range m.serving {
			m.serving[name] = true
		}
	}
	result, err := p.compose(ctx, nil)
	return p, result, err
}
