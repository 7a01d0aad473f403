package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"slipway/internal/plan"
	"slipway/internal/wait"
)

const (
	spinner = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
	// waitLines is the most that one wait takes under its row.
	waitLines  = 4
	waitIndent = "    "
)

// board is the state behind the live view: one row per node, and under it what its steps wait for.
type board struct {
	t                      *Terminal
	opened                 time.Time
	rows                   []*row
	byNode                 map[string]*row
	titleWidth, countWidth int
	// waits holds the latest report of each step that waits, by its ID.
	waits map[string]wait.Progress
}

type row struct {
	*group
	position    int
	done        int
	running     []*plan.Step
	failed      []string
	first, last time.Time // of its events
}

// phase orders rows by how much they deserve a line on a short screen.
type phase int

const (
	failed phase = iota
	running
	waiting
	done
)

func (r *row) phase() phase {
	switch {
	case len(r.failed) > 0:
		return failed
	case len(r.running) > 0:
		return running
	case r.done < len(r.steps):
		return waiting
	}
	return done
}

func newBoard(t *Terminal, p *plan.Plan) *board {
	b := &board{t: t, opened: time.Now(), byNode: map[string]*row{}, waits: map[string]wait.Progress{}}
	for i, g := range groupByNode(p) {
		r := &row{group: g, position: i}
		b.rows, b.byNode[g.node] = append(b.rows, r), r
		b.titleWidth = max(b.titleWidth, ansi.StringWidth(g.title))
		b.countWidth = max(b.countWidth, len(strconv.Itoa(len(g.steps))))
	}
	return b
}

func (b *board) record(e plan.Event) {
	if e.Kind == plan.Progressed {
		// The step still runs.
		return
	}
	if e.Kind == plan.Waiting {
		b.recordWait(e.Step.ID, e.Wait)
		return
	}
	r := b.byNode[e.Step.Node]
	r.last = time.Now()
	if r.first.IsZero() {
		r.first = r.last
	}
	r.running = slices.DeleteFunc(r.running, func(s *plan.Step) bool { return s.ID == e.Step.ID })
	switch e.Kind {
	case plan.Started:
		r.running = append(r.running, e.Step)
	case plan.Finished:
		r.done++
	case plan.Failed:
		r.failed = append(r.failed, e.Step.ID)
	case plan.Cancelled:
	}
}

func (b *board) recordWait(step string, p wait.Progress) {
	switch {
	case !p.Over:
		b.waits[step] = p
	case b.waits[step].What == p.What:
		delete(b.waits, step)
	}
}

// waitsOf renders what the row's steps wait for.
func (b *board) waitsOf(r *row, width int) []string {
	var lines []string
	for _, step := range r.running {
		p, waits := b.waits[step.ID]
		if !waits {
			continue
		}
		wrapped := strings.Split(ansi.Wrap(b.t.describeWait(p), width-1-len(waitIndent), ""), "\n")
		for _, line := range wrapped[:min(len(wrapped), waitLines)] {
			lines = append(lines, waitIndent+b.t.paint(faint, line))
		}
	}
	return lines
}

// lines renders the board. A line that wraps or scrolls away cannot be redrawn, so a live view must fit,
// with a line to spare for the cursor. The final one may be as tall as it likes.
func (b *board) lines(width, height int, final bool) []string {
	shown, hidden := b.rows, []*row(nil)
	waits := map[*row][]string{}
	screen, wanted := max(height-1, 1), 0
	for _, r := range b.rows {
		if !final {
			waits[r] = b.waitsOf(r, width)
			wanted += len(waits[r])
		}
	}
	// Waits take the lines that the rows leave, and up to half of the screen from a cluster that would fill it.
	spare := min(wanted, max(screen-len(b.rows), screen/2))
	if room := screen - spare; !final && len(shown) > room {
		ranked := slices.Clone(b.rows)
		slices.SortStableFunc(ranked, func(x, y *row) int { return cmp.Compare(x.phase(), y.phase()) })
		shown, hidden = ranked[:room-1], ranked[room-1:]
		slices.SortFunc(shown, func(x, y *row) int { return cmp.Compare(x.position, y.position) })
	}
	var lines []string
	for _, r := range shown {
		own := waits[r][:min(len(waits[r]), spare)]
		spare -= len(own)
		lines = append(append(lines, b.line(r, final)), own...)
	}
	if len(hidden) > 0 {
		finished := 0
		for _, r := range hidden {
			if r.phase() == done {
				finished++
			}
		}
		lines = append(lines, b.t.paint(faint, fmt.Sprintf("  and %d more, %d of them done", len(hidden), finished)))
	}
	for i := range lines {
		// The last column stays empty: terminals disagree on when it wraps.
		lines[i] = ansi.Truncate(lines[i], width-1, "…")
	}
	return lines
}

func (b *board) line(r *row, final bool) string {
	var mark, status string
	until := r.last
	switch phase := r.phase(); {
	case phase == done:
		mark = b.t.paint(green, "✓")
	case phase == failed:
		mark, status = b.t.paint(red, "✗"), b.t.paint(red, "failed: "+cleanLine(strings.Join(r.failed, ", ")))
	case final:
		mark, status = b.t.paint(yellow, "-"), "stopped"
		if r.first.IsZero() {
			status = "not started"
		}
	case phase == running:
		frames := []rune(spinner)
		mark = b.t.paint(cyan, string(frames[int(time.Since(b.opened)/frameInterval)%len(frames)]))
		status, until = cleanLine(r.running[0].Summary), time.Now()
		if others := len(r.running) - 1; others > 0 {
			status += b.t.paint(faint, fmt.Sprintf(" (and %d more)", others))
		}
	default:
		mark, status, until = b.t.paint(faint, "·"), b.t.paint(faint, "waiting"), time.Now()
	}
	elapsed := ""
	if !r.first.IsZero() {
		elapsed = duration(until.Sub(r.first))
	}
	return strings.TrimRight(fmt.Sprintf("%s %s  %*d/%-*d %s  %s", mark, pad(r.title, b.titleWidth),
		b.countWidth, r.done, b.countWidth, len(r.steps), b.t.paint(faint, fmt.Sprintf("%6s", elapsed)), status), " ")
}
