//go:build unix

package cli_test

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/cli"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/state"
)

// failure is spelled out apart from the program's own type, as a script would know it.
type failure struct {
	Kind     string
	ExitCode int
	Message  string
	Next     string
	Problems []fail.Problem
}

// decodeFailure demands exactly one document, with a whole error that agrees with the exit code.
func decodeFailure(t *testing.T, stdout []byte, code int) failure {
	t.Helper()
	var document struct{ Error failure }
	assert.NilError(t, json.Unmarshal(stdout, &document), "%s", stdout)
	got := document.Error
	assert.Equal(t, got.ExitCode, code)
	assert.Check(t, got.Message != "" && got.Next != "" && !strings.Contains(got.Message, "next: "), "%s", stdout)
	return got
}

func failing(t *testing.T, line string) failure {
	t.Helper()
	command := exec.Command("slipway", strings.Fields(line)...)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.Output()
	assert.Assert(t, err != nil, line)
	got := decodeFailure(t, stdout, command.ProcessState.ExitCode())
	assert.Check(t, cmp.Contains(stderr.String(), fail.Headline(fail.List{Text: got.Message})))
	return got
}

func TestEveryCommandFailsInJSON(t *testing.T) {
	inWorkDir(t)
	for _, command := range cli.CommandLines() {
		assert.Check(t, cmp.Equal(failing(t, command+" --nope -o json").Kind, "invalid"), command)
	}
	for _, line := range []string{
		"aply -o json", "-o json aply", "plan --timeout soon -ojson", "plan ---x --output=JSON", "plan -vo json extra", "plan -o json -f",
		"plan -o json -o text", "render -o json", "plan -o json -f absent.yaml", "ssh node-1 -f absent.yaml -o json",
	} {
		assert.Check(t, cmp.Equal(failing(t, line).Kind, "invalid"), line)
	}
	for _, line := range []string{"plan --nope", "plan --nope --out json", "ssh -f absent.yaml node-1 -- ip -o json"} {
		stdout, err := exec.Command("slipway", strings.Fields(line)...).Output()
		assert.Check(t, err != nil && len(stdout) == 0, "%s printed %s", line, stdout)
	}
}

func TestEachKindOfFailureInJSON(t *testing.T) {
	inWorkDir(t)
	assert.NilError(t, os.WriteFile("bad.yaml", []byte(demoFile+"colour: red\nnetwork: {pods: none}\n"), 0o600))
	bad := failing(t, "validate -f bad.yaml -o json")
	assert.Assert(t, cmp.Len(bad.Problems, 2))
	second := bad.Problems[1]
	assert.Check(t, second.File == "bad.yaml" && second.Line == 5 && second.Column == 17, "%+v", second)
	assert.Check(t, cmp.Contains(second.Message, "network.pods"))

	assert.DeepEqual(t, failing(t, "apply -o json"), failure{
		Kind: "refused", ExitCode: 5, Message: "there is no terminal to ask on, so nothing was changed", Next: "pass --yes",
	})
	assert.Check(t, cmp.Contains(failing(t, "plan --out absent/plan.json -o json").Next, "the folder of absent"))

	step := failing(t, "apply --yes -o json")
	assert.Check(t, step.Kind == "failed" && step.ExitCode == 1)
	assert.Assert(t, cmp.Len(step.Problems, 1))
	assert.Check(t, step.Problems[0].Step == "infra/network" && step.Problems[0].Next == step.Next, "%+v", step)

	unlock, err := state.Open(config.State{Path: ".slipway"}, "demo").Lock(t.Context())
	assert.NilError(t, err)
	defer unlock()
	locked := failing(t, "apply --yes -o json")
	assert.Check(t, locked.Kind == "locked" && locked.ExitCode == 4)
}

func TestAnInterruptInJSON(t *testing.T) {
	inWorkDir(t)
	assert.NilError(t, syscall.Mkfifo("pipe.yaml", 0o600))
	var stdout bytes.Buffer
	plan := exec.Command("slipway", "plan", "-f", "pipe.yaml", "-o", "json")
	plan.Stdout = &stdout
	assert.NilError(t, plan.Start())
	// This returns once slipway is reading its file, and so has set up its signals.
	file, err := os.OpenFile("pipe.yaml", os.O_WRONLY, 0)
	assert.NilError(t, err)
	assert.NilError(t, plan.Process.Signal(syscall.SIGTERM))
	_, err = io.WriteString(file, demoFile)
	assert.NilError(t, err)
	assert.NilError(t, file.Close())
	assert.ErrorContains(t, plan.Wait(), "exit status 130")
	assert.Equal(t, decodeFailure(t, stdout.Bytes(), 130).Kind, "interrupted")
}

func TestAdviceKeepsToTheChosenCluster(t *testing.T) {
	inWorkDir(t)
	const line = "apply --plan absent.json -o json"
	assert.Check(t, !strings.Contains(failing(t, line).Next, "--workspace"))
	assert.Check(t, cmp.Contains(failing(t, line+" --workspace blue -f ./slipway.yaml").Next, "\nadd -f ./slipway.yaml --workspace blue to each"))
}
