package state

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"
	"unicode"
)

// Holder is a run that holds a lock.
type Holder struct {
	// ID is unique to one taking of the lock.
	ID    string    `json:"id"`
	User  string    `json:"user"`
	Host  string    `json:"host"`
	PID   int       `json:"pid"`
	Since time.Time `json:"since"`

	// version is that of the lock object which this was read from.
	version string
}

func thisRun() Holder {
	h := Holder{
		ID: rand.Text(), User: fmt.Sprintf("user %d", os.Getuid()), Host: "an unknown host", PID: os.Getpid(),
		Since: time.Now().Truncate(time.Second),
	}
	if current, err := user.Current(); err == nil {
		h.User = current.Username
	}
	if host, err := os.Hostname(); err == nil {
		h.Host = host
	}
	return h
}

// Age is how long the lock has been held, by this computer's clock.
func (h Holder) Age() time.Duration { return max(time.Since(h.Since), 0).Truncate(time.Second) }

// String names the run, and says how long it has held the lock.
func (h Holder) String() string { return fmt.Sprintf("%s, %s ago", h.describe(), h.Age()) }

func (h Holder) describe() string {
	who := "an unknown run"
	if h.ID != "" {
		who = fmt.Sprintf("%s on %s (pid %d)", h.User, h.Host, h.PID)
	}
	return Printable(who) + " since " + h.Since.Format(time.RFC3339)
}

// DescribeRun names this process, its user and its computer, on one line.
func DescribeRun() string { return thisRun().describe() }

// Printable drops control characters from text that someone else wrote and that is going to a terminal.
func Printable(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}

// Author names this user and computer.
func Author() string {
	run := thisRun()
	return Printable(run.User + " on " + run.Host)
}

// holderPath is apart from the lock file, which Windows lets nobody else read while it is locked.
func holderPath(dir string) string { return filepath.Join(dir, "lock.holder") }

func writeHolder(dir string) error {
	return os.WriteFile(holderPath(dir), []byte(thisRun().describe()), 0o600)
}

func describeHolder(dir string) string {
	holder, err := os.ReadFile(holderPath(dir))
	if err != nil || len(holder) == 0 {
		return "another run"
	}
	return string(holder)
}
