package fail

import (
	"errors"
	"slices"
	"strings"
)

// Problem is one of the things that an error reports, in a form for programs.
type Problem struct {
	// File, Line and Column locate a mistake in the cluster file.
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
	// Nodes are those that have the problem, and Step is the step of a plan that it has ended.
	Nodes   []string `json:"nodes,omitempty"`
	Step    string   `json:"step,omitempty"`
	Message string   `json:"message"`
	Next    string   `json:"next,omitempty"`
}

// List is an error that has a text for people, and says the same for programs.
type List struct {
	Text  string
	Items []Problem
}

func (l List) Error() string { return l.Text }

// Problems returns the items.
func (l List) Problems() []Problem { return l.Items }

// Problems returns the parts of an error that joins several, or that has a method Problems, however it is wrapped.
// For any other it returns nil.
func Problems(err error) []Problem {
	switch e := err.(type) { //nolint:errorlint // this is the walk that errors.As would make
	case interface{ Problems() []Problem }:
		return slices.Clone(e.Problems())
	case interface{ Unwrap() []error }:
		return joinedProblems(err, e.Unwrap())
	case interface{ Unwrap() error }:
		return wrappedProblems(err, e.Unwrap())
	}
	return nil
}

// joinedProblems tells errors.Join, whose every part is a problem, from one sentence that wraps several errors.
func joinedProblems(err error, parts []error) []Problem {
	joined := errors.Join(parts...)
	isList := len(parts) > 1 && joined != nil && joined.Error() == err.Error()
	var all []Problem
	for _, part := range parts {
		found := Problems(part)
		if found == nil && isList {
			message, next := Split(part.Error())
			found = []Problem{{Message: message, Next: next}}
		}
		all = append(all, found...)
	}
	return all
}

// wrappedProblems repeats for each problem the subject that the wrapper puts before the first, as in "add-on shop: ".
func wrappedProblems(wrapper, inner error) []Problem {
	problems := Problems(inner)
	if problems == nil {
		return nil
	}
	subject, _, _ := strings.Cut(wrapper.Error(), inner.Error())
	if !strings.HasSuffix(subject, ": ") {
		return problems
	}
	for i := range problems {
		problems[i].Message = subject + problems[i].Message
	}
	return problems
}

// Split divides an error's text into its causes and its distinct next actions, each on a line.
func Split(text string) (message, next string) {
	var causes, actions []string
	for line := range strings.SplitSeq(text, "\n") {
		switch action, isNext := strings.CutPrefix("\n"+line, NextPrefix); {
		case !isNext:
			causes = append(causes, line)
		case !slices.Contains(actions, action):
			actions = append(actions, action)
		}
	}
	return strings.Join(causes, "\n"), strings.Join(actions, "\n")
}
