package report

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"slipway/internal/fail"
)

// defaultNext is the advice for an error that brings none.
const defaultNext = "run `slipway plan` to see what apply can repair"

// Problem is one thing that is wrong with a cluster, and the way out of it.
type Problem struct {
	// Subject is a node, an add-on, or a part of the cluster such as the API.
	Subject string `json:"subject"`
	// Node is the node that has the problem, if one does.
	Node  string `json:"node,omitempty"`
	Cause string `json:"cause"`
	// Log is the line of a log that tells the most about the cause.
	Log string `json:"log,omitempty"`
	// Next is the one thing to do. A command in it stands between backquotes.
	Next string `json:"next"`
}

// newProblem takes an error apart. The advice comes from fail's Then, and the log line from withLogLine.
func newProblem(subject string, err error) Problem {
	cause, actions := fail.Split(err.Error())
	first, _, _ := strings.Cut(actions, "\n")
	p := Problem{Subject: subject, Cause: cause, Next: cmp.Or(first, defaultNext)}
	if logged, ok := errors.AsType[*loggedError](err); ok {
		p.Log = logged.line
	}
	return p
}

// String gives the cause, the log line and the advice a line each.
func (p Problem) String() string {
	text := p.Subject + ": " + p.Cause
	if p.Log != "" {
		text += "\nlog: " + p.Log
	}
	return text + fail.NextPrefix + p.Next
}

// loggedError is a cause with the log line that shows it.
type loggedError struct {
	error
	line string
}

func (e *loggedError) Unwrap() error { return e.error }

// withLogLine adds a log line to a problem. It returns nil for nil.
func withLogLine(err error, line string) error {
	if err == nil {
		return nil
	}
	return &loggedError{err, line}
}

// note adds a problem for each error that is not nil. The subject of a node's problem is the node's name.
// Problems are shown in the order that they are noted, so a cause goes before what follows from it.
func (s *Status) note(subject string, problems ...error) {
	for _, err := range problems {
		if err != nil {
			s.Causes = append(s.Causes, newProblem(subject, err))
		}
	}
}

func (s *Status) warn(warnings ...string) { s.Warnings = append(s.Warnings, warnings...) }

// conclude fills in the fields that follow from the problems noted.
func (s *Status) conclude() {
	s.Healthy = len(s.Causes) == 0
	s.Problems = make([]string, len(s.Causes))
	for i := range s.Causes {
		p := &s.Causes[i]
		if slices.ContainsFunc(s.Nodes, func(n NodeStatus) bool { return n.Name == p.Subject }) {
			p.Node = p.Subject
		}
		s.Problems[i] = p.String()
	}
}

// Rewrite edits the text of the problems and warnings. They quote logs, probes and events, so secrets must be hidden in them.
func (s *Status) Rewrite(edit func(string) string) {
	for i := range s.Causes {
		p := &s.Causes[i]
		p.Cause, p.Log, p.Next = edit(p.Cause), edit(p.Log), edit(p.Next)
	}
	for i, warning := range s.Warnings {
		s.Warnings[i] = edit(warning)
	}
	s.conclude()
}
