package ui

import (
	"fmt"
	"slices"
	"strings"

	"slipway/internal/plan"
)

const (
	changeIndent = "      "
	diffIndent   = "          "
)

// Plan prints p for review: a summary, and then the steps. Whatever alters or removes something is always shown.
// Unless verbose is set, like nodes are shown once, plumbing is left out, and what only adds or checks is summarised.
func (t *Terminal) Plan(p *plan.Plan, verbose bool) {
	page := planPage{t: t, verbose: verbose}
	if lines := summaryLines(p); lines != nil {
		page.line(t.paint(bold, "What changes in "+cleanLine(p.Cluster)))
		page.line("  " + strings.Join(lines, "\n  ") + "\n")
	}
	page.steps(p)
	for _, w := range p.Warnings {
		page.line(t.paint(yellow, "Warning:") + " " + strings.ReplaceAll(strings.TrimSpace(clean(w)), "\n", "\n  "))
	}
	if len(p.Warnings) > 0 {
		page.line("")
	}
	page.kept(p.Kept)
	if p.Price != nil {
		page.line(describePrice(p.Price))
	}
	if page.abridged {
		page.line(t.paint(faint, "Some steps and changes are summarised; -v lists them all."))
	}
	page.line(t.paint(bold, totals(p)))
	t.print(page.out.String())
}

type planPage struct {
	t        *Terminal
	verbose  bool
	idWidth  int
	abridged bool // verbose would have shown more
	out      strings.Builder
}

func (p *planPage) line(text string) { p.out.WriteString(strings.TrimRight(text, " ") + "\n") }

// summaryLines returns the lines with which a plan opens. The last ones give all that --allow-remove must name.
func summaryLines(p *plan.Plan) []string {
	lines := p.Summary()
	deleted, taken := p.SplitRemoves(p.Removes)
	if len(deleted) > 0 {
		lines = append(lines, "Deletes, with all data there: "+strings.Join(deleted, ", "))
	}
	if len(taken) > 0 {
		lines = append(lines, "Takes over from somebody else: "+strings.Join(taken, ", "))
	}
	for i := range lines {
		lines[i] = cleanLine(lines[i])
	}
	return lines
}

func (p *planPage) steps(whole *plan.Plan) {
	shown := whole
	if !p.verbose {
		shown = withoutPlumbing(whole)
		p.abridged = len(shown.Steps) < len(whole.Steps)
	}
	p.idWidth = idWidth(shown)
	for _, stage := range stages(shown) {
		groups := groupByNode(stage)
		if p.verbose {
			for _, g := range groups {
				p.nodes(likeNodes{g})
			}
			continue
		}
		for _, nodes := range foldNodes(groups) {
			p.nodes(nodes)
		}
	}
}

// withoutPlumbing returns the plan with only the steps that a reviewer needs to see. A plan that has no others keeps its plumbing.
func withoutPlumbing(p *plan.Plan) *plan.Plan {
	steps := slices.DeleteFunc(slices.Clone(p.Steps), isPlumbing)
	if len(steps) == 0 {
		return p
	}
	return &plan.Plan{Cluster: p.Cluster, Steps: steps}
}

// isPlumbing reports whether the step may be left out. One that disrupts or deletes never is, even if it is marked as plumbing.
func isPlumbing(s plan.Step) bool {
	return s.Plumbing && s.Disruption == "" && only(s.Changes, plan.Create, plan.Update, plan.Verify)
}

func (p *planPage) nodes(nodes likeNodes) {
	title := nodes.title()
	if stage := nodes[0].steps[0].Stage; stage != "" {
		title += ", stage " + cleanLine(stage)
	}
	p.line(p.t.paint(bold, title))
	for i := range nodes[0].steps {
		p.step(nodes.step(i))
	}
	p.line("")
}

func (p *planPage) step(steps likeSteps) {
	first := steps[0]
	summary, endings := steps.summary()
	head := fmt.Sprintf("  %s %s   %s", p.t.paint(stepSign(first)), pad(cleanLine(steps.shared(first.ID)), p.idWidth), cleanLine(summary))
	summarised := !p.verbose && isSummarised(first)
	if summarised {
		head += p.t.paint(faint, steps.shared(summarise(first)))
		p.abridged = p.abridged || !only(first.Changes, plan.Start)
	}
	p.line(head)
	if endings != nil {
		p.line(changeIndent + p.t.paint(faint, cleanLine(strings.Join(endings, "; "))))
	}
	if !summarised {
		p.changes(steps)
	}
	if first.Disruption != "" {
		p.line(changeIndent + p.t.paint(yellow, "! disruption: "+cleanLine(steps.shared(first.Disruption))))
	}
}

// isSummarised reports whether the step's one line is enough, since it only adds and checks.
func isSummarised(s *plan.Step) bool {
	return !s.Itemised && len(s.Changes) > 0 && only(s.Changes, plan.Create, plan.Start, plan.Verify)
}

// summarise returns what stands for the changes of a step that is summarised.
func summarise(s *plan.Step) string {
	switch {
	case !isSummarised(s):
		return ""
	case len(s.Changes) == 1 && s.Changes[0].Action == plan.Start:
		return " (" + cleanLine(s.Changes[0].Subject) + " is not running)"
	case len(s.Changes) == 1:
		// The step's summary has said it.
		return ""
	case only(s.Changes, plan.Verify):
		return " (" + Count(len(s.Changes), "check") + ")"
	}
	return " (" + Count(len(s.Changes), "change") + ")"
}

func (p *planPage) changes(steps likeSteps) {
	var checks []*foldedChange
	for _, c := range steps.changes() {
		if c.Action == plan.Verify && !p.verbose && !steps[0].Itemised {
			checks = append(checks, c)
		} else {
			p.change(c, len(steps))
		}
	}
	switch {
	case len(checks) == 1:
		p.change(checks[0], len(steps))
	case len(checks) > 1:
		p.abridged = true
		p.line(changeIndent + p.t.paint(changeSign(plan.Verify)) + " " + Count(len(checks), "other item"))
	}
}

// change prints a change of some or all of a number of like nodes.
func (p *planPage) change(c *foldedChange, among int) {
	subject, detail := c.Subject, c.Detail
	if len(c.nodes) > 1 {
		subject, detail = withoutName(subject, c.nodes[0]), withoutName(detail, c.nodes[0])
	}
	if len(c.nodes) < among {
		subject += " (on " + strings.Join(c.nodes, ", ") + ")"
	}
	hidesDiff := c.Diff != "" && !p.verbose && (c.Action == plan.Create || c.Action == plan.Verify)
	if c.contextDiffers && !hidesDiff {
		detail += " (the unchanged lines are those of " + c.nodes[0] + ")"
	}
	p.line(changeIndent + p.t.paint(changeSign(c.Action)) + " " + cleanLine(subject) + "  " + p.t.paint(faint, cleanLine(detail)))
	if hidesDiff {
		p.abridged = true
		return
	}
	for line := range strings.Lines(clean(c.Diff)) {
		p.line(diffIndent + p.t.paint(diffStyle(line), strings.TrimSuffix(line, "\n")))
	}
}

func diffStyle(line string) style {
	switch line[0] {
	case '+':
		return green
	case '-':
		return red
	case '@':
		return cyan
	}
	return unstyled
}

func changeSign(a plan.Action) (style, string) {
	switch a {
	case plan.Create:
		return green, "+"
	case plan.Update:
		return yellow, "~"
	case plan.Delete:
		return red, "-"
	case plan.Start:
		return green, string(a)
	case plan.Restart, plan.Stop, plan.Drain, plan.Revoke:
		return yellow, string(a)
	default:
		return cyan, cleanLine(string(a))
	}
}

func stepSign(s *plan.Step) (style, string) {
	switch {
	case len(s.Changes) == 0:
		return faint, "*"
	case only(s.Changes, plan.Verify):
		return cyan, "?"
	case only(s.Changes, plan.Create, plan.Start, plan.Verify):
		return changeSign(plan.Create)
	case only(s.Changes, plan.Delete, plan.Verify):
		return changeSign(plan.Delete)
	}
	return changeSign(plan.Update)
}

func only(changes []plan.Change, actions ...plan.Action) bool {
	return !slices.ContainsFunc(changes, func(c plan.Change) bool { return !slices.Contains(actions, c.Action) })
}

func idWidth(p *plan.Plan) (width int) {
	for _, s := range p.Steps {
		width = max(width, len(s.ID))
	}
	return width
}

// totals returns the plan's last line. It counts every step, as the run will, but not the changes that plumbing makes.
func totals(p *plan.Plan) string {
	if p.Empty() {
		return "No changes."
	}
	nodes, actions, disruptive := map[string]bool{}, map[plan.Action]int{}, 0
	for _, s := range p.Steps {
		if s.Node != "" {
			nodes[s.Node] = true
		}
		if s.Disruption != "" {
			disruptive++
		}
	}
	for _, s := range withoutPlumbing(p).Steps {
		for _, c := range s.Changes {
			actions[c.Action]++
		}
	}
	line := "Plan: " + Count(len(p.Steps), "step")
	if len(nodes) > 0 {
		line += " on " + Count(len(nodes), "node")
	}
	if disruptive > 0 {
		line += fmt.Sprintf(" (%d disruptive)", disruptive)
	}
	separator := ": "
	for _, a := range plan.Actions() {
		if actions[a] > 0 {
			line += fmt.Sprintf("%s%d to %s", separator, actions[a], a)
			separator = ", "
		}
	}
	return line + "."
}
