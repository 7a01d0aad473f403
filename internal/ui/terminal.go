// Package ui shows plans, progress and tables to a person.
package ui

import (
	"io"
	"os"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"slipway/internal/redact"
)

// eraseView erases from the cursor's line down. It takes two goes because tmux and others treat one
// erasure from the top row as clearing the screen, and copy the old view to the scrollback.
const eraseView = ansi.EraseLineRight + ansi.CUD1 + ansi.EraseScreenBelow + ansi.CUU1

// Terminal is an output stream that redacts secrets, disarms control characters and keeps a live view
// below whatever else is written. It is safe for concurrent use.
type Terminal struct {
	// size is nil unless w is a terminal that can move its cursor.
	size   func() (width, height int)
	colour bool

	mu   sync.Mutex
	w    io.Writer
	view []string // the live lines now on screen, just above the cursor
	// failure is that of the first write that failed.
	failure error
	used    bool
	secrets *redact.Secrets
}

// NewTerminal wraps w, which gets colour and a live view only if it is a capable terminal.
func NewTerminal(w io.Writer) *Terminal {
	t := &Terminal{w: w}
	f, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) || os.Getenv("TERM") == "dumb" || !enableEscapes(f) {
		return t
	}
	t.colour = os.Getenv("NO_COLOR") == ""
	t.size = func() (int, int) {
		width, height, err := term.GetSize(int(f.Fd()))
		if err != nil || width == 0 || height == 0 {
			return 80, 24
		}
		return width, height
	}
	return t
}

// Interactive reports whether the output is a terminal that can show a live view.
func (t *Terminal) Interactive() bool { return t.size != nil }

// Hide sets the known secrets, which are redacted from now on.
func (t *Terminal) Hide(secrets *redact.Secrets) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.secrets = secrets
}

// Redact returns the text without the known secrets.
func (t *Terminal) Redact(text string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.secrets.Hide(text)
}

// Write prints one whole message.
func (t *Terminal) Write(p []byte) (int, error) {
	if err := t.write(clean(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}

// print writes text that is already clean. Err reports a failure.
func (t *Terminal) print(text string) { _ = t.write(text) }

func (t *Terminal) write(text string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	text = t.secrets.Hide(text)
	if len(t.view) > 0 && text != "" {
		text = t.rewind() + eraseView + strings.TrimSuffix(text, "\n") + "\n" + frame(t.view)
	}
	return t.send(text)
}

// send writes the text and notes a failure. The caller holds the mutex.
func (t *Terminal) send(text string) error {
	// Even an empty write fails on a full device, though nothing is lost.
	if text == "" {
		return nil
	}
	t.used = true
	_, err := io.WriteString(t.w, text)
	if t.failure == nil {
		t.failure = err
	}
	return err
}

// Err returns the first failure to write, so that callers need not check each one.
func (t *Terminal) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failure
}

// Used reports whether anything has been written.
func (t *Terminal) Used() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.used
}

// Raw returns a writer to the same stream that changes nothing. Err covers it too.
func (t *Terminal) Raw() io.Writer { return raw{t} }

type raw struct{ terminal *Terminal }

func (r raw) Write(p []byte) (int, error) {
	if err := r.terminal.write(string(p)); err != nil {
		return 0, err
	}
	return len(p), nil
}

// draw replaces the live view. A final view stays on screen as ordinary output.
func (t *Terminal) draw(lines []string, final bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// The cursor is hidden only within a frame, so that even a killed process leaves it visible.
	_, _ = io.WriteString(t.w, ansi.HideCursor+t.rewind()+frame(lines)+ansi.EraseScreenBelow+ansi.ShowCursor)
	t.view = lines
	if final {
		t.view = nil
	}
}

// rewind moves the cursor to the start of the live view.
func (t *Terminal) rewind() string {
	if len(t.view) == 0 {
		return ""
	}
	return "\r" + ansi.CursorUp(len(t.view))
}

// frame writes over the old lines, since erasing them first flickers.
func frame(lines []string) string {
	var b strings.Builder
	for _, line := range lines {
		b.WriteString(line + ansi.EraseLineRight + "\n")
	}
	return b.String()
}
