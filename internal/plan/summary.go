package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// maxNamedNodes is how many nodes a line of the summary names before it counts them instead.
const maxNamedNodes = 12

// Effect is what the summary says of a step, as in "Restarts kubelet". An empty Object stands for the step's node.
type Effect struct{ Verb, Object string }

// VersionChange is a component or a chart that moves to another version. From is empty for one that is new.
type VersionChange struct {
	Component string `json:"component"`
	From      string `json:"from,omitempty"`
	To        string `json:"to"`
}

func (v VersionChange) String() string {
	if v.From == "" {
		return v.Component + " " + v.To
	}
	return fmt.Sprintf("%s %s -> %s", v.Component, v.From, v.To)
}

// Summary returns the lines with which a plan opens: its headline, its versions and the effects of its steps.
func (p *Plan) Summary() []string {
	if p.Empty() {
		return nil
	}
	var lines []string
	if p.Headline != "" {
		lines = append(lines, p.Headline)
	}
	for _, version := range p.Versions {
		lines = append(lines, version.String())
	}
	for _, line := range inReadingOrder(joinObjects(p.effects())) {
		lines = append(lines, line.String())
	}
	return lines
}

// effectLine is one verb, with the objects that it applies to on the same nodes.
type effectLine struct {
	verb           string
	objects, nodes []string
}

// effects returns a line for each distinct effect, with the nodes on which it occurs.
func (p *Plan) effects() []*effectLine {
	var lines []*effectLine
	byEffect := map[Effect]*effectLine{}
	for _, step := range p.Steps {
		if step.Effect.Verb == "" {
			continue
		}
		line := byEffect[step.Effect]
		if line == nil {
			line = &effectLine{verb: step.Effect.Verb}
			if step.Effect.Object != "" {
				line.objects = []string{step.Effect.Object}
			}
			byEffect[step.Effect] = line
			lines = append(lines, line)
		}
		if step.Node != "" && !slices.Contains(line.nodes, step.Node) {
			line.nodes = append(line.nodes, step.Node)
		}
	}
	return lines
}

// joinObjects makes one line of those that differ only in their objects.
func joinObjects(lines []*effectLine) []*effectLine {
	var joined []*effectLine
	for _, line := range lines {
		slices.SortFunc(line.nodes, compareNames)
		if i := slices.IndexFunc(joined, line.differsOnlyInObjects); i >= 0 {
			joined[i].objects = append(joined[i].objects, line.objects...)
		} else {
			joined = append(joined, line)
		}
	}
	return joined
}

// inReadingOrder puts first what happens to whole nodes, and keeps the lines of one verb together.
func inReadingOrder(lines []*effectLine) []*effectLine {
	rank := map[*effectLine]int{}
	for _, line := range lines {
		if line.objects != nil {
			rank[line] = 1 + slices.IndexFunc(lines, func(other *effectLine) bool { return other.verb == line.verb })
		}
	}
	slices.SortStableFunc(lines, func(a, b *effectLine) int { return rank[a] - rank[b] })
	return lines
}

// compareNames puts work-2 before work-10.
func compareNames(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(strings.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), len(a)-len(b), strings.Compare(a, b))
}

func (l *effectLine) differsOnlyInObjects(other *effectLine) bool {
	return l.objects != nil && other.objects != nil && l.verb == other.verb && slices.Equal(l.nodes, other.nodes)
}

func (l *effectLine) String() string {
	objects, nodes := strings.Join(l.objects, ", "), strings.Join(l.nodes, ", ")
	if len(l.nodes) > maxNamedNodes {
		nodes = fmt.Sprintf("%d nodes", len(l.nodes))
	}
	if objects != "" && nodes != "" {
		return l.verb + " " + objects + " on " + nodes
	}
	return l.verb + " " + objects + nodes
}
