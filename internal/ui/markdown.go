package ui

import (
	"fmt"
	"regexp"
	"strings"

	"slipway/internal/plan"
)

// maxMarkdownPlan keeps a plan within the 65,536 characters of a comment on GitHub.
const maxMarkdownPlan = 50_000

var (
	backticks = regexp.MustCompile("`+")
	// signedLine matches a step, a change or a line of a diff that adds, removes or alters something.
	// An unchanged line of a diff is indented further, so an item of a YAML list is not taken for a removal.
	signedLine = regexp.MustCompile("(?m)^(  |" + changeIndent + "|" + diffIndent + ")([-+!])")
)

// MarkdownPlan prints p for a pull request: what a reviewer must not miss, and then the steps, folded.
// All foreign text is inside code fences, where it can be neither markup nor a mention.
func (t *Terminal) MarkdownPlan(p *plan.Plan, verbose bool) {
	out := fmt.Sprintf("### slipway: `%s`\n\n", p.Cluster)
	if lines := summaryLines(p); lines != nil {
		out += fenced("text", strings.Join(lines, "\n")) + "\n"
	}
	out += "**" + totals(p) + "**\n"
	var notes []string
	if p.Price != nil {
		notes = append(notes, describePrice(p.Price))
	}
	for _, warning := range p.Warnings {
		notes = append(notes, "Warning: "+cleanLine(warning))
	}
	if notes != nil {
		out += "\n" + fenced("text", strings.Join(notes, "\n"))
	}
	if !p.Empty() {
		page := planPage{t: &Terminal{}, verbose: verbose}
		page.steps(p)
		// A diff is coloured by its first column.
		steps := signedLine.ReplaceAllString(page.out.String(), "$2$1")
		if len(steps) > maxMarkdownPlan {
			steps = steps[:strings.LastIndexByte(steps[:maxMarkdownPlan], '\n')+1] + "\nThe plan is cut here; slipway plan prints it whole."
		}
		out += "\n<details><summary>Steps</summary>\n\n" + fenced("diff", steps) + "\n</details>\n"
	}
	t.print(out)
}

func fenced(language, text string) string {
	fence := "```"
	for _, run := range backticks.FindAllString(text, -1) {
		fence = max(fence, run+"`")
	}
	return fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence + "\n"
}
