package cluster

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/etcd"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// asApplied returns what each node of a created cluster is seen to hold.
func asApplied(t assert.TestingT, dir, file string) map[string]*node.Observed {
	c := open(t, dir, file)
	defer c.Close()
	p, _, err := planRunning(t, c, func(*member, node.Service) condition { return intact })
	assert.NilError(t, err)
	seen := map[string]*node.Observed{}
	for _, m := range p.members {
		seen[m.Name] = m.seen
	}
	return seen
}

func TestResizingChangesEtcdOneMemberAtATime(t *testing.T) {
	isolate(t)
	rapid.Check(t, func(r *rapid.T) {
		dir, file := t.TempDir(), drawFile(r)
		create(r, dir, file)
		seen := asApplied(r, dir, file)
		c := open(r, dir, regexp.MustCompile(`count: \d`).ReplaceAllStringFunc(file, func(string) string {
			return "count: " + strconv.Itoa(rapid.IntRange(1, 4).Draw(r, "count"))
		}))
		defer c.Close()
		d, err := c.departures(t.Context(), c.sketch())
		assert.Assert(r, err == nil || fail.KindOf(err) == fail.Refused, err)
		for _, l := range d.leavers {
			if l.sound = rapid.Bool().Draw(r, l.Name+" is sound"); l.sound {
				l.away = nil
			}
		}
		p := planHealthy(r, c, seen, d.around(stage{layout: c.sketch(), versions: c.wantedVersions()})...)

		o := orderOf(p)
		var changes []string
		for _, step := range p.Steps {
			if strings.Contains(step.ID, "/etcd/") && !strings.HasSuffix(step.ID, "/send") {
				changes = append(changes, step.ID)
			}
			assert.Assert(r, !strings.HasSuffix(step.ID, "/etcd") || seen[step.Node] == nil, "%s restarts an old member", step.ID)
		}
		for _, one := range changes {
			for _, other := range changes {
				assert.Assert(r, one == other || o[one][other] || o[other][one], "%s and %s run together", one, other)
				if started, joins := strings.CutSuffix(other, "/join"); joins && o[one][other] {
					o.demand(r, one, started)
				}
			}
		}
		for _, l := range d.leavers {
			at := func(part string) string { return map[bool]string{true: "shrink:"}[l.sound] + nodeStep(l.Name, part) }
			assert.Equal(r, o[at("etcd/leave")] != nil, l.Has(config.Etcd))
			assert.Equal(r, o[at("drain")] != nil, l.sound && (l.Has(config.Worker) || l.Has(config.ControlPlane)))
			o.demand(r, at("etcd/leave"), at("drain"))
			o.demand(r, at("forget"), at("drain"), at("etcd/leave"), at("retire"))
			for _, n := range c.config.Nodes() {
				o.demand(r, "shrink:"+nodeStep(l.Name, "drain"), nodeStep(n.Name, distro.Kubelet), nodeStep(l.Name, "network"))
			}
		}
	})
}

func TestRemovingMostOfADeadEtcdIsRefused(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, threeAndTwo)
	c := open(t, dir, strings.Replace(threeAndTwo, "count: 3", "count: 1", 1))
	defer c.Close()
	_, err := c.Plan(t.Context())
	assert.ErrorContains(t, err, "without cp-2 and cp-3, etcd has 1 of its 3 members")
	assert.Equal(t, fail.KindOf(err), fail.Refused)
}

func TestReplaceRefusesBeforeItRemoves(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, threeAndTwo)
	for file, want := range map[string]string{
		threeAndTwo + "network: {pods: 10.60.0.0/16}":           "network.pods cannot change",
		threeAndTwo + "kubernetes: {version: 1.33.4}":           "Kubernetes cannot go back",
		strings.Replace(threeAndTwo, "count: 2", "count: 1", 1): "--allow-remove work-2",
		strings.Replace(threeAndTwo, "work,", "other,", 1):      `the file has no node "work-2"`,
		threeAndTwo: "without work-2, no API server is ready",
	} {
		c := open(t, dir, file)
		_, err := c.Replace("work-2").PlanRemoval(t.Context())
		c.Close()
		assert.ErrorContains(t, err, want)
	}
}

func TestAHostThatShutsSlipwayOutIsDrainedButNotCleaned(t *testing.T) {
	isolate(t)
	c := open(t, t.TempDir(), threeAndTwo)
	defer c.Close()
	ids := plan.IDs(c.removalSteps([]*leaver{{Node: c.config.Nodes()[3], away: errNoMachine, borrowed: true}}, []string{"cp-1"}))
	assert.Equal(t, ids[0], "node/work-1/drain")
	assert.Assert(t, !slices.Contains(ids, "node/work-1/uninstall"))
}

func TestAMemberIsFoundByItsWholeAddressOrItsID(t *testing.T) {
	var roster etcd.MemberList
	for i, address := range []string{"10.0.0.21", "10.0.0.2", "10.0.0.22"} {
		roster = append(roster, etcd.Member{ID: etcd.ID(i + 1), PeerURLs: []string{"https://" + address + ":2380"}})
	}
	r := &record{
		Nodes: map[string]nodeRecord{"unstarted": {}, "known": {EtcdID: 3}, "gone": {EtcdID: 9}},
		Infra: infra.Record{Machines: map[string]infra.Identity{"unstarted": {PrivateAddress: "10.0.0.2"}, "gone": {PrivateAddress: "10.0.0.21"}}},
	}
	for name, want := range map[string]etcd.ID{"unstarted": 2, "known": 3, "gone": 0} {
		seat, _ := r.seatOf(name, roster)
		assert.Equal(t, seat.ID, want, name)
	}
}

func TestASeatIsSparedOnlyWithQuorumToSpare(t *testing.T) {
	for _, test := range []struct {
		voters, healthy int
		sound, want     bool
	}{{3, 2, true, true}, {3, 1, true, false}, {3, 1, false, false}, {5, 3, true, false}, {5, 3, false, true}, {2, 1, true, true}} {
		c := &council{healthy: map[etcd.ID]voter{}, ailing: slices.Repeat([]error{errors.New("down")}, test.voters-1-test.healthy)}
		for id := range etcd.ID(test.voters) {
			if c.roster = append(c.roster, etcd.Member{ID: id + 1}); int(id) < test.healthy {
				c.healthy[id+1] = voter{}
			}
		}
		assert.Equal(t, c.spares(c.roster[test.voters-1], test.sound), test.want, "%+v", test)
	}
}
