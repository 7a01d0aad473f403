package ui

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/golden"

	"slipway/internal/plan"
)

// play fails a run of the sample plan, calling look halfway.
func play(p *plan.Plan, watch func(plan.Event), look func()) {
	for _, i := range []int{0, 1, 2, 3} {
		watch(plan.Event{Step: &p.Steps[i], Kind: plan.Started})
	}
	time.Sleep(1230 * time.Millisecond)
	watch(plan.Event{Step: &p.Steps[2], Kind: plan.Finished, Elapsed: 1230 * time.Millisecond})
	look()
	time.Sleep(time.Minute)
	for i, kind := range []plan.EventKind{plan.Failed, plan.Finished, plan.Cancelled} {
		watch(plan.Event{Step: &p.Steps[[]int{1, 3, 0}[i]], Kind: kind, Elapsed: 61230 * time.Millisecond})
	}
}

func TestPlainProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		p, term := sample(), NewTerminal(&out)
		progress := term.Progress(p)
		play(p, progress.Watch, func() { _, _ = fmt.Fprintln(term, "a log line") })
		progress.Close()
		golden.Assert(t, out.String(), "progress.golden")
	})
}

func TestBoardFitsTheScreen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screens []string
		p := sample()
		b := newBoard(&Terminal{}, p)
		look := func(width, height int, final bool) {
			screens = append(screens, fmt.Sprintf("%dx%d final=%t\n%s\n", width, height, final, strings.Join(b.lines(width, height, final), "\n")))
		}
		play(p, b.record, func() {
			look(80, 24, false)
			look(30, 4, false)
			look(8, 1, false)
		})
		look(80, 3, false)
		look(80, 3, true)
		golden.Assert(t, strings.Join(screens, "\n"), "board.golden")
	})
}

func TestMessagesGoAboveTheLiveView(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		term := &Terminal{w: &out, size: func() (int, int) { return 80, 24 }}
		p := &plan.Plan{Cluster: "demo", Steps: []plan.Step{{ID: "pki"}}}
		progress := term.Progress(p)
		synctest.Wait()
		_, _ = fmt.Fprint(term, "during")
		progress.Watch(plan.Event{Step: &p.Steps[0], Kind: plan.Finished})
		progress.Close()
		progress.Close()
		_, _ = fmt.Fprint(term, "after")

		named := strings.NewReplacer(eraseView, "<erase>", "\x1b[?25l", "<hide>", "\x1b[?25h", "<show>", "\r\x1b[A", "<up>", "\x1b[J", "<clear>", "\x1b[K", "")
		assert.Equal(t, named.Replace(out.String()), ""+
			"<hide>· demo  0/1         waiting\n<clear><show>"+
			"<up><erase>during\n· demo  0/1         waiting\n"+
			"<hide><up>✓ demo  1/1   0.0s\n<clear><show>"+
			"after")
	})
}
