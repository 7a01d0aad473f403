package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/fail"
	"slipway/internal/redact"
	"slipway/internal/ui"
)

// CommandLines lists every command, as it is typed after the program's name.
func CommandLines() []string {
	var lines []string
	var visit func(*cobra.Command)
	visit = func(parent *cobra.Command) {
		for _, command := range parent.Commands() {
			lines = append(lines, strings.TrimPrefix(command.CommandPath(), "slipway "))
			visit(command)
		}
	}
	visit(new(app).rootCommand())
	return lines
}

// inJSON runs work as a command with -o json, and returns its standard output on one line.
func inJSON(t *testing.T, work func(*app) error) string {
	var stdout, compact bytes.Buffer
	a := &app{out: ui.NewTerminal(&stdout), progress: ui.NewTerminal(io.Discard)}
	a.rawOut = a.out.Raw()
	root := a.rootCommand()
	root.AddCommand(&cobra.Command{Use: "try", RunE: a.action(func(context.Context, []string) error { return work(a) })})
	args := []string{"try", "-o", "json"}
	root.SetArgs(args)
	a.finish(t.Context(), a.executeCommand(t.Context(), root, args))
	assert.NilError(t, json.Compact(&compact, stdout.Bytes()), "not one document: %s", &stdout)
	return compact.String()
}

func TestAResultAndItsFailureAreOneDocument(t *testing.T) {
	got := inJSON(t, func(a *app) error {
		return errors.Join(a.report(map[string]bool{"healthy": false}, nil), fail.Unhealthy.Errorf("it is down").Then("start it"))
	})
	assert.Equal(t, got, `{"healthy":false,"error":{"kind":"unhealthy","exitCode":6,"message":"it is down","next":"start it"}}`)

	got = inJSON(t, func(a *app) error {
		return errors.Join(a.report(map[string]bool{"changes": true}, nil), exitCode(exitChanges))
	})
	assert.Equal(t, got, `{"changes":true}`)
}

func TestAPanicInJSON(t *testing.T) {
	got := inJSON(t, func(a *app) error {
		assert.Check(t, a.report([]string{"a list"}, nil))
		panic("boom")
	})
	assert.Check(t, cmp.Regexp(`^\{"error":\{"kind":"failed","exitCode":1,"message":"panic: boom.*"next":"report this`, got))
}

func TestAFailureInJSONHidesSecrets(t *testing.T) {
	got := inJSON(t, func(a *app) error {
		a.progress.Hide(redact.NewSecrets([]string{`CANARY "of the file"`}))
		return errors.Join(
			fail.Failed.Errorf(`it said CANARY "of the file"`).Then(`replace CANARY "of the file"`),
			errors.New("https://user:CANARY@example.com is down"))
	})
	assert.Check(t, !strings.Contains(got, "CANARY"), got)
	assert.Check(t, cmp.Contains(got, `"problems":[{"message":"it said [redacted]","next":"replace [redacted]"}`))
}
