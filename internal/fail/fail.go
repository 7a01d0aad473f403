// Package fail gives errors a kind, which decides the exit code, and a next action for the user.
package fail

import (
	"errors"
	"fmt"
	"strings"
)

// Kind says what an error means for the cluster and for a calling script.
type Kind int

const (
	// Failed means that work was attempted and did not finish.
	Failed Kind = iota
	// Invalid means that the file or the command line is wrong.
	Invalid
	// Locked means that another run holds the state.
	Locked
	// Refused means that a preflight or safety check stopped the run before any change.
	Refused
	// Unhealthy means that the cluster was inspected and found wanting.
	Unhealthy
)

// Error is a cause together with what the user should do about it.
type Error struct {
	Kind Kind
	Err  error
	Next string
}

// Errorf formats a cause of this kind. Follow it with Then.
func (k Kind) Errorf(format string, args ...any) *Error {
	return &Error{Kind: k, Err: fmt.Errorf(format, args...)}
}

// Then sets the next action.
func (e *Error) Then(format string, args ...any) error {
	e.Next = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string {
	if e.Next == "" {
		return e.Err.Error()
	}
	return e.Err.Error() + NextPrefix + e.Next
}

func (e *Error) Unwrap() error { return e.Err }

// KindOf returns the kind of the outermost Error in err, or Failed.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return Failed
}

// HasNext reports whether err already tells the user what to do.
func HasNext(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Next != ""
}

// NextPrefix divides an error's cause from its next action.
const NextPrefix = "\nnext: "

// Headline returns an error's first line. It leaves out the advice, for quoting where that would mislead.
func Headline(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// About puts the name of its subject before an error. It returns nil for nil.
func About(subject string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", subject, err)
}
