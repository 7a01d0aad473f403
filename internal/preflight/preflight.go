// Package preflight judges whether hosts can become nodes. It is pure: what was read from them goes in,
// and findings come out, each with its remedy.
package preflight

import (
	"fmt"
	"slices"
	"strings"

	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/hostinfo"
	"slipway/internal/node"
)

// Host is a node's machine, as far as it has been read.
type Host struct {
	*distro.Node
	Services []node.Service
	// Trouble is why the machine could not be read.
	Trouble error
	// Vitals are nil for a machine that is already a node. Nothing then stands in the way of its repair,
	// unless another cluster has claimed it.
	Vitals *hostinfo.Vitals
	Dials  []Dial
	// Lacks are the inputs of its services that the machine will not have.
	Lacks []node.Input
}

// Finding is one thing that is wrong with one or more hosts.
type Finding struct {
	Hosts           []string
	Problem, Remedy string
	// Advice is set where the run may go ahead.
	Advice bool
}

// Report is every finding, in the order of the hosts.
type Report []Finding

// Check judges the hosts, which may be only some of the cluster's.
func Check(c *distro.Cluster, hosts []Host) Report {
	var report Report
	for _, h := range hosts {
		e := &examiner{Host: h, cluster: c, report: &report}
		if h.Trouble != nil {
			e.troubled()
			continue
		}
		e.clock()
		e.inputs()
		e.addedRuntimes()
		// The ports and routes of a host that is in another cluster would only repeat that.
		if e.otherCluster() {
			continue
		}
		if h.Vitals == nil {
			// A node has dials only if its address has changed.
			e.dials()
			continue
		}
		for _, check := range []func(){e.system, e.disks, e.ports, e.ranges, e.dials, e.displaced} {
			check()
		}
		if h.RunsPods() {
			for _, check := range []func(){e.kernel, e.swap, e.packages, e.resolver, e.managers, e.earlierNetwork} {
				check()
			}
		}
	}
	report.duplicates(hosts)
	return report
}

// examiner checks one host.
type examiner struct {
	Host
	cluster *distro.Cluster
	report  *Report
}

func (e *examiner) refuse(problem, remedy string) {
	e.report.add(Finding{Hosts: []string{e.Name}, Problem: problem, Remedy: remedy})
}

func (e *examiner) advise(problem, remedy string) {
	e.report.add(Finding{Hosts: []string{e.Name}, Problem: problem, Remedy: remedy, Advice: true})
}

func (e *examiner) troubled() {
	problem, remedy, found := strings.Cut(e.Trouble.Error(), fail.NextPrefix)
	if !found {
		remedy = "make the machine reachable; slipway never takes an unreachable one for an empty one"
	}
	e.refuse(problem, remedy)
}

// add folds a finding into an earlier one that says the same.
func (r *Report) add(f Finding) {
	i := slices.IndexFunc(*r, func(other Finding) bool { return other.Problem == f.Problem && other.Remedy == f.Remedy })
	if i < 0 {
		*r = append(*r, f)
	} else if !slices.Contains((*r)[i].Hosts, f.Hosts[0]) {
		(*r)[i].Hosts = append((*r)[i].Hosts, f.Hosts...)
	}
}

// Problems returns the findings that stop a run, with their remedies, or "" if there are none.
func (r Report) Problems() string {
	var b strings.Builder
	for _, f := range r {
		if !f.Advice {
			fmt.Fprintf(&b, "\n%s: %s\n  fix: %s", strings.Join(f.Hosts, ", "), f.Problem, f.Remedy)
		}
	}
	return b.String()
}

// List returns the same findings as an error, or nil if there are none. Its text is that of Problems.
func (r Report) List() error {
	list := fail.List{Text: r.Problems()}
	for _, f := range r {
		if !f.Advice {
			list.Items = append(list.Items, fail.Problem{Nodes: f.Hosts, Message: f.Problem, Next: f.Remedy})
		}
	}
	if list.Items == nil {
		return nil
	}
	return list
}

// Warnings returns the advice, one line each.
func (r Report) Warnings() []string {
	var lines []string
	for _, f := range r {
		if f.Advice {
			lines = append(lines, fmt.Sprintf("%s: %s; %s", strings.Join(f.Hosts, ", "), f.Problem, f.Remedy))
		}
	}
	return lines
}
