package ui

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"slipway/internal/fail"
	"slipway/internal/wait"
)

const (
	// A log gets a wait's first line after firstLogPause, and the pause then doubles up to longestLogPause.
	// A wait that still sees the same gets a line only after the longest.
	firstLogPause   = 10 * time.Second
	longestLogPause = time.Minute
	// seenWidth bounds what a line quotes. The error has all of it, if the wait fails.
	seenWidth = 600
)

// Waits returns a watcher for the waits outside any step. It prints a line now and then for each that is long.
func (t *Terminal) Waits() func(wait.Progress) {
	var log waitLog
	return func(p wait.Progress) {
		if log.isDue("", p) {
			t.print(t.describeWait(p) + "\n")
		}
	}
}

// describeWait puts a report on one line. Secrets are hidden first, since one that is cut or folded would not be found.
func (t *Terminal) describeWait(p wait.Progress) string {
	// Advice is for when the wait has failed.
	cause, _, _ := strings.Cut(t.Redact(p.Seen), fail.NextPrefix)
	seen := cleanLine(strings.ReplaceAll(clean(cause), "\n", "; "))
	return fmt.Sprintf("waiting for %s (%s): %s", cleanLine(p.What), p.Elapsed.Round(time.Second), ansi.Truncate(seen, seenWidth, "…"))
}

// waitLog picks the reports that are worth a line in a log. It is safe for concurrent use.
type waitLog struct {
	mu   sync.Mutex
	last map[waitKey]loggedWait
}

// waitKey takes a step's waits for the same thing as one, as when it waits on every node.
type waitKey struct{ step, what string }

type loggedWait struct {
	at    time.Time
	seen  string
	pause time.Duration
}

// isDue reports whether to log the report, and takes it as logged if so.
func (l *waitLog) isDue(step string, p wait.Progress) bool {
	if p.Over || p.Elapsed < firstLogPause {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	key := waitKey{step, p.What}
	last := l.last[key]
	pause := last.pause
	if p.Seen == last.seen {
		pause = longestLogPause
	}
	if time.Since(last.at) < pause {
		return false
	}
	if l.last == nil {
		l.last = map[waitKey]loggedWait{}
	}
	l.last[key] = loggedWait{at: time.Now(), seen: p.Seen, pause: min(max(2*last.pause, firstLogPause), longestLogPause)}
	return true
}
