package ui

import (
	"fmt"
	"sync"
	"time"

	"slipway/internal/plan"
)

const frameInterval = 100 * time.Millisecond

// Progress shows a run: as a live line per node on a terminal, and as a line per event elsewhere.
type Progress struct {
	t     *Terminal
	close func()

	mu                   sync.Mutex
	board                *board
	waits                waitLog
	idWidth, done, total int
}

// Progress starts showing a run of p. Pass Watch to plan.Run, and call Close before reporting its result.
func (t *Terminal) Progress(p *plan.Plan) *Progress {
	pr := &Progress{t: t, close: func() {}, idWidth: idWidth(p), total: len(p.Steps)}
	if !t.Interactive() || p.Empty() {
		return pr
	}
	pr.board = newBoard(t, p)
	stop := make(chan struct{})
	var painter sync.WaitGroup
	painter.Go(func() { pr.animate(stop) })
	pr.close = sync.OnceFunc(func() {
		close(stop)
		painter.Wait()
		pr.draw(true)
	})
	return pr
}

// Watch takes the run's events.
func (pr *Progress) Watch(e plan.Event) {
	if e.Kind == plan.Warned {
		pr.t.print("warning: " + cleanLine(e.Note) + "\n")
		return
	}
	pr.mu.Lock()
	defer pr.mu.Unlock()
	if pr.board != nil {
		pr.board.record(e)
		return
	}
	word, note := "", duration(e.Elapsed)
	switch e.Kind {
	case plan.Started:
		word, note = "start", cleanLine(e.Step.Summary)
	case plan.Finished:
		pr.done++
		word, note = "done", fmt.Sprintf("%s (%d/%d)", note, pr.done, pr.total)
	case plan.Progressed:
		word, note = "...", cleanLine(e.Note)
	case plan.Waiting:
		if !pr.waits.isDue(e.Step.ID, e.Wait) {
			return
		}
		word, note = "...", pr.t.describeWait(e.Wait)
	case plan.Failed:
		word = "FAILED"
	case plan.Cancelled:
		word = "stopped"
	}
	pr.t.print(fmt.Sprintf("%-7s  %s  %s\n", word, pad(cleanLine(e.Step.ID), pr.idWidth), note))
}

// Close leaves the last state of every node on screen. It may be called more than once.
func (pr *Progress) Close() { pr.close() }

// animate draws on a timer, not on events, so that a slow terminal never holds up the run.
func (pr *Progress) animate(stop <-chan struct{}) {
	tick := time.NewTicker(frameInterval)
	defer tick.Stop()
	for {
		pr.draw(false)
		select {
		case <-stop:
			return
		case <-tick.C:
		}
	}
}

func (pr *Progress) draw(final bool) {
	width, height := pr.t.size()
	pr.mu.Lock()
	lines := pr.board.lines(width, height, final)
	pr.mu.Unlock()
	pr.t.draw(lines, final)
}
