package ui

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/plan"
)

// anyNode stands for a node's own name, in text that is shown once for several nodes.
const anyNode = "NODE"

var (
	alphanumeric = regexp.MustCompile(`[[:alnum:]]+`)
	number       = regexp.MustCompile(`\d[\da-f]*`)
)

// likeNodes are nodes that take the same steps, in the same order and with the same disruptions.
// What those steps change may still differ from node to node.
type likeNodes []*group

// foldNodes puts like nodes together, in the place of the first. The cluster's own steps are like no node's.
func foldNodes(groups []*group) []likeNodes {
	var folded []likeNodes
	position := map[string]int{}
	for _, g := range groups {
		key := outline(g)
		if i, found := position[key]; found {
			folded[i] = append(folded[i], g)
			continue
		}
		position[key] = len(folded)
		folded = append(folded, likeNodes{g})
	}
	return folded
}

// outline returns a key that is the same for like nodes: their steps, without the node's name or the details of the changes.
func outline(g *group) string {
	if g.node == "" {
		return ""
	}
	var text strings.Builder
	for _, s := range g.steps {
		_, sign := stepSign(s)
		verb, _, _ := strings.Cut(s.Summary, " ")
		line := fmt.Sprintf("%q %q %q %q %t %q\n", s.ID, sign, verb, s.Disruption, isSummarised(s), summarise(s))
		text.WriteString(withoutName(line, g.node))
	}
	return text.String()
}

func (nodes likeNodes) title() string {
	var names []string
	for _, g := range nodes {
		names = append(names, g.title)
	}
	return strings.Join(names, ", ")
}

// step returns each node's step at that position.
func (nodes likeNodes) step(position int) likeSteps {
	var steps likeSteps
	for _, g := range nodes {
		steps = append(steps, g.steps[position])
	}
	return steps
}

// likeSteps is the same step of each of some like nodes.
type likeSteps []*plan.Step

// shared returns text from the first step, as it is shown for them all.
func (steps likeSteps) shared(text string) string {
	if len(steps) == 1 {
		return text
	}
	return withoutName(text, steps[0].Node)
}

// summary returns the words with which all the summaries begin, and a line for each way in which they go on.
func (steps likeSteps) summary() (common string, endings []string) {
	if len(steps) == 1 {
		return steps[0].Summary, nil
	}
	words := func(s *plan.Step) []string { return strings.Fields(withoutName(s.Summary, s.Node)) }
	start := words(steps[0])
	for _, s := range steps {
		start = commonStart(start, words(s))
	}
	var rests []string
	nodes := map[string][]string{}
	for _, s := range steps {
		rest := strings.Join(words(s)[len(start):], " ")
		if rest != "" && nodes[rest] == nil {
			rests = append(rests, rest)
		}
		nodes[rest] = append(nodes[rest], s.Node)
	}
	for _, rest := range rests {
		endings = append(endings, strings.Join(nodes[rest], ", ")+": "+rest)
	}
	return strings.Join(start, " "), endings
}

func commonStart(a, b []string) []string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

// foldedChange is a change that one or more nodes have.
type foldedChange struct {
	// Change is the first node's.
	plan.Change
	nodes []string
	// contextDiffers is set if the lines that the diff leaves unchanged are not the same on all the nodes.
	contextDiffers bool
}

// changes returns every distinct change of the steps, with the nodes that have it. Those to one subject stay together.
func (steps likeSteps) changes() []*foldedChange {
	var subjects []string
	bySubject := map[string][]*foldedChange{}
	byLikeness := map[plan.Change]*foldedChange{}
	for _, s := range steps {
		for _, change := range s.Changes {
			key := likeness(change, s.Node)
			folded := byLikeness[key]
			if folded == nil || slices.Contains(folded.nodes, s.Node) {
				folded = &foldedChange{Change: change}
				byLikeness[key] = folded
				if bySubject[key.Subject] == nil {
					subjects = append(subjects, key.Subject)
				}
				bySubject[key.Subject] = append(bySubject[key.Subject], folded)
			}
			folded.nodes = append(folded.nodes, s.Node)
			folded.contextDiffers = folded.contextDiffers || folded.Diff != change.Diff
		}
	}
	var all []*foldedChange
	for _, subject := range subjects {
		all = append(all, bySubject[subject]...)
	}
	return all
}

// likeness returns a key that is the same for changes that may be shown as one.
// The lines that their diffs add and remove must be identical.
// The lines around those say where in the file that is, so they may differ only in the node's name and in numbers, such as addresses.
func likeness(c plan.Change, node string) plan.Change {
	var diff strings.Builder
	for line := range strings.Lines(c.Diff) {
		if isContext := line[0] == ' ' || line[0] == '@'; isContext {
			line = number.ReplaceAllString(withoutName(line, node), "0")
		}
		diff.WriteString(line)
	}
	return plan.Change{Action: c.Action, Subject: withoutName(c.Subject, node), Detail: withoutName(c.Detail, node), Diff: diff.String()}
}

// withoutName replaces the node's name wherever it is not just a part of a word, as cp-1 is of cp-10.
func withoutName(text, node string) string {
	if node == "" || !strings.Contains(text, node) {
		return text
	}
	isWordAt := func(i int) bool { return i >= 0 && i < len(text) && alphanumeric.MatchString(text[i:i+1]) }
	var replaced strings.Builder
	for i := 0; i < len(text); {
		if strings.HasPrefix(text[i:], node) && !isWordAt(i-1) && !isWordAt(i+len(node)) {
			replaced.WriteString(anyNode)
			i += len(node)
		} else {
			replaced.WriteByte(text[i])
			i++
		}
	}
	return replaced.String()
}
