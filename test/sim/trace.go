package sim

import (
	"fmt"
	"log/slog"
	"strings"
	"time"
)

// traceLine is one thing that happened. It is formatted only if the trace is printed.
type traceLine struct {
	at     time.Time
	format string
	args   []any
}

func (w *World) note(format string, args ...any) {
	w.trace = append(w.trace, traceLine{w.now, format, args})
}

// Trace returns all that has happened, with the seconds since the world began.
func (w *World) Trace() string {
	var text strings.Builder
	for _, line := range w.trace {
		what := strings.TrimSpace(fmt.Sprintf(line.format, line.args...))
		fmt.Fprintf(&text, "%9.3f  %s\n", line.at.Sub(epoch).Seconds(), strings.ReplaceAll(what, "\n", "\n             "))
	}
	return text.String()
}

// fatalf ends the test, with the trace before the reason.
func (w *World) fatalf(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("\n%s\nthe file:\n%s\nseed %d: %s", w.Trace(), w.file, w.seed, fmt.Sprintf(format, args...))
}

// logger puts slipway's warnings in the trace.
func (r *run) logger() *slog.Logger {
	withoutTime := func(_ []string, attribute slog.Attr) slog.Attr {
		if attribute.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attribute
	}
	return slog.New(slog.NewTextHandler(logWriter{r}, &slog.HandlerOptions{Level: slog.LevelWarn, ReplaceAttr: withoutTime}))
}

type logWriter struct{ *run }

func (l logWriter) Write(line []byte) (int, error) {
	l.report("    %s", string(line))
	return len(line), nil
}

// report adds a line of slipway's own to the trace, unless the run has been killed.
func (r *run) report(format string, args ...any) {
	r.world.mu.Lock()
	defer r.world.mu.Unlock()
	if !r.killed {
		r.world.advance(time.Now())
		r.world.note(format, args...)
	}
}
