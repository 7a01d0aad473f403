package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"slipway/internal/fail"
	"slipway/internal/redact"
)

// With -o json, standard output gets one document. A command's result is therefore held until the command has ended,
// so that a failure can become a part of it.

// failure is the JSON form of an error.
type failure struct {
	Kind     string         `json:"kind"`
	ExitCode int            `json:"exitCode"`
	Message  string         `json:"message"`
	Next     string         `json:"next"`
	Problems []fail.Problem `json:"problems,omitempty"`
}

// failureResult is the whole document of a command that has failed with no result.
type failureResult struct {
	Error *failure `json:"error"`
}

// describe returns the JSON form of an ending, or nil if it is no failure. It hides the secrets that standard error hides.
func (a *app) describe(end ending) *failure {
	if end.err == nil {
		return nil
	}
	hide := a.progress.Redact
	message, next := fail.Split(hide(end.err.Error()))
	problems := fail.Problems(end.err)
	for i := range problems {
		problems[i].Message = hide(problems[i].Message)
		problems[i].Next = hide(problems[i].Next)
	}
	return &failure{Kind: end.kind, ExitCode: end.code, Message: message, Next: cmp.Or(next, end.defaultNext), Problems: problems}
}

// holdJSON keeps the result for writeResult.
func (a *app) holdJSON(result any) (err error) {
	a.result, err = encodeJSON(result)
	return err
}

// writeResult writes the result that is held, if any. A failure becomes its field "error".
// A result that is not an object has no place for that, so it is dropped, and writeFailure writes the failure alone.
func (a *app) writeResult(failed *failure) error {
	result := a.result
	a.result = nil
	if result == nil {
		return nil
	}
	if failed == nil {
		return a.writeJSON(result)
	}
	fields, isObject := bytes.CutSuffix(result, []byte("}"))
	if !isObject {
		return nil
	}
	more, err := encodeJSON(failureResult{failed})
	if err != nil {
		return err
	}
	return a.writeJSON(slices.Concat(fields, []byte(","), bytes.TrimPrefix(more, []byte("{"))))
}

// writeFailure writes the failure by itself, unless standard output already has a document or another program's output.
func (a *app) writeFailure(failed *failure) {
	if failed == nil || !a.failsInJSON || a.out.Used() || a.lentStdout {
		return
	}
	// If this fails, the exit code and standard error still tell of the failure.
	if document, err := encodeJSON(failureResult{failed}); err == nil {
		_ = a.writeJSON(document)
	}
}

func (a *app) writeJSON(document []byte) error {
	var indented bytes.Buffer
	if err := json.Indent(&indented, document, "", "  "); err != nil {
		return err
	}
	_, err := redact.Writer(a.rawOut).Write(append(indented.Bytes(), '\n'))
	return err
}

func encodeJSON(value any) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return bytes.TrimSpace(encoded.Bytes()), nil
}
