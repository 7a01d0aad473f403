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

// Plan prints p for review. Whatever alters or removes something is always shown in full;
// what only adds or checks is summarised unless verbose is set.
func (t *Terminal) Plan(p *plan.Plan, verbose bool) {
	page := planPage{t: t, verbose: verbose, idWidth: idWidth(p)}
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
		page.line(t.paint(faint, "Some changes are summarised; -v lists them all."))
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

func (p *planPage) steps(whole *plan.Plan) {
	for _, stage := range stages(whole) {
		for _, g := range groupByNode(stage) {
			if name := g.steps[0].Stage; name != "" {
				g.title += ", stage " + cleanLine(name)
			}
			p.line(p.t.paint(bold, g.title))
			for _, s := range g.steps {
				p.step(s)
			}
			p.line("")
		}
	}
}

func (p *planPage) step(s *plan.Step) {
	head := fmt.Sprintf("  %s %s   %s", p.t.paint(stepSign(s)), pad(cleanLine(s.ID), p.idWidth), cleanLine(s.Summary))
	if !p.verbose && len(s.Changes) > 0 && only(s.Changes, plan.Create, plan.Start, plan.Verify) {
		p.line(head + p.t.paint(faint, p.summarise(s.Changes)))
	} else {
		p.line(head)
		p.changes(s.Changes)
	}
	if s.Disruption != "" {
		p.line(changeIndent + p.t.paint(yellow, "! disruption: "+cleanLine(s.Disruption)))
	}
}

func (p *planPage) summarise(changes []plan.Change) string {
	if c := changes[0]; len(changes) == 1 && c.Action == plan.Start {
		return " (" + cleanLine(c.Subject) + " is not running)"
	}
	p.abridged = true
	switch {
	case len(changes) == 1:
		// The step's summary has said it.
		return ""
	case only(changes, plan.Verify):
		return " (" + Count(len(changes), "check") + ")"
	}
	return " (" + Count(len(changes), "change") + ")"
}

func (p *planPage) changes(changes []plan.Change) {
	var checks []plan.Change
	for _, c := range changes {
		if c.Action == plan.Verify && !p.verbose {
			checks = append(checks, c)
		} else {
			p.change(c)
		}
	}
	switch {
	case len(checks) == 1:
		p.change(checks[0])
	case len(checks) > 1:
		p.abridged = true
		p.change(plan.Change{Action: plan.Verify, Subject: Count(len(checks), "other item")})
	}
}

func (p *planPage) change(c plan.Change) {
	p.line(changeIndent + p.t.paint(changeSign(c.Action)) + " " + cleanLine(c.Subject) + "  " + p.t.paint(faint, cleanLine(c.Detail)))
	if c.Diff != "" && !p.verbose && (c.Action == plan.Create || c.Action == plan.Verify) {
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
	case plan.Restart:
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
	for _, a := range []plan.Action{plan.Create, plan.Update, plan.Delete, plan.Start, plan.Restart, plan.Verify} {
		if actions[a] > 0 {
			line += fmt.Sprintf("%s%d to %s", separator, actions[a], a)
			separator = ", "
		}
	}
	return line + "."
}
