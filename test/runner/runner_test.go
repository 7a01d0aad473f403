package main

import (
	"bytes"
	"context"
	"flag"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/suite"
)

// TestMain lets this program stand in for the end-to-end tests, so that the runner reads Go's real output.
func TestMain(m *testing.M) {
	if os.Getenv("RUNNER_SAMPLE") == "" {
		os.Exit(m.Run())
	}
	var gate suite.Gate
	gate.AddFlags(flag.CommandLine)
	testing.Main(regexp.MatchString, sampleTests(&gate), nil, nil)
}

// sampleTests note what they run in bin/ran. Other files in bin make them misbehave.
func sampleTests(gate *suite.Gate) []testing.InternalTest {
	asked := func(name string) bool {
		_, err := os.Stat("bin/" + name)
		return err == nil
	}
	note := func(t *testing.T) {
		assert.NilError(t, exec.Command("sh", "-c", `echo "$0" >>bin/ran`, t.Name()).Run())
	}
	tests := []testing.InternalTest{
		{Name: "TestA", F: func(t *testing.T) {
			gate.Case(t, suite.Quick)
			note(t)
			assert.Assert(t, !asked("fail"), "the cluster is on fire")
			if asked("skip-case") {
				t.Skip("not today")
			}
			if asked("skip-step") {
				t.Run("step", func(t *testing.T) { t.Skip("not today") })
			}
			if asked("edit") {
				assert.NilError(t, os.WriteFile("main.go", []byte("edited"), 0o644))
			}
			if asked("hang") {
				signals := make(chan os.Signal, 1)
				signal.Notify(signals, syscall.SIGTERM)
				t.Run("waiting", note)
				<-signals
				t.Run("cleanup", note)
			}
		}},
		{Name: "TestAB", F: func(t *testing.T) {
			gate.Case(t, suite.Quick)
			note(t)
			t.Run("long", func(t *testing.T) {
				gate.Step(t, suite.Full)
				note(t)
			})
		}},
		{Name: "TestEach", F: func(t *testing.T) {
			t.Run("1.2+a", func(t *testing.T) {
				gate.Case(t, suite.Full, suite.Released)
				note(t)
			})
			t.Run("two words", func(t *testing.T) {
				gate.Case(t, suite.Exhaustive, suite.Released, suite.Packages)
				note(t)
			})
			if asked("undeclared") {
				t.Run("forgotten", func(*testing.T) {})
			}
		}},
	}
	if asked("undeclared") {
		tests = append(tests, testing.InternalTest{Name: "TestNew", F: func(*testing.T) {}})
	}
	return tests
}

// sampleMake notes its target, and makes a file of that name.
const sampleMake = `for target; do :; done
[ "$target" = prepare ] || echo "$target" >>bin/ran
[ ! -e "bin/fail-$target" ] && touch "bin/$target"`

// repository is a Git repository whose tests are the samples.
type repository struct {
	t      *testing.T
	root   string
	output bytes.Buffer
}

func newRepository(t *testing.T) *repository {
	r := &repository{t: t, root: t.TempDir()}
	assert.NilError(t, exec.Command("git", "init", "-q", r.root).Run())
	for _, name := range []string{"main.go", "README.md", "docs/a.md", "testdata/plan.md", "bin/ran"} {
		r.write(name, "first")
	}
	r.write(".gitignore", "/bin/\n")
	return r
}

func (r *repository) write(name, content string) {
	path := filepath.Join(r.root, name)
	assert.NilError(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	assert.NilError(r.t, os.WriteFile(path, []byte(content), 0o644))
}

func (r *repository) remove(name string) {
	assert.NilError(r.t, os.Remove(filepath.Join(r.root, name)))
}

func (r *repository) ran() string {
	content, _ := os.ReadFile(filepath.Join(r.root, "bin/ran"))
	return strings.Join(strings.Fields(string(content)), " ")
}

// run returns the targets, cases and steps that ran.
func (r *repository) run(ctx context.Context, with runner) (string, error) {
	program, err := os.Executable()
	assert.NilError(r.t, err)
	r.write("bin/ran", "")
	r.output.Reset()
	with.root = r.root
	with.out = &r.output
	with.makeCommand = []string{"sh", "-c", sampleMake, "make"}
	with.e2eCommand = []string{
		"env", "RUNNER_SAMPLE=1", "SLIPWAY_RELEASED=bin/released-program", "SLIPWAY_PACKAGES=bin/packages", program, "-test.v",
	}
	err = with.run(ctx)
	return r.ran(), err
}

func (r *repository) expect(with runner, want string) {
	r.t.Helper()
	ran, err := r.run(r.t.Context(), with)
	assert.NilError(r.t, err, r.output.String())
	assert.Equal(r.t, ran, want)
}

func (r *repository) expectError(with runner, want, message string) {
	r.t.Helper()
	ran, err := r.run(r.t.Context(), with)
	assert.ErrorContains(r.t, err, message)
	assert.Equal(r.t, ran, want)
}

const everything = "packages released-program TestA TestAB TestAB/long TestEach/1.2+a TestEach/two_words"

func TestEachTierRunsItsCasesOnceAndBuildsOnlyTheirNeeds(t *testing.T) {
	r := newRepository(t)
	r.expect(runner{tier: suite.Quick, targets: []string{"lint"}}, "lint TestA TestAB")
	assert.Check(t, cmp.Regexp(`ok +\w+  make lint\nok +\w+  TestA\nok +\w+  TestAB\ntotal +\w+  3 passed, 0 failed`, r.output.String()))
	r.expect(runner{tier: suite.Full}, "released-program TestA TestAB TestAB/long TestEach/1.2+a")
	r.expect(runner{tier: suite.Exhaustive}, everything)
}

func TestResumingRunsOnlyWhatHasNotPassed(t *testing.T) {
	r := newRepository(t)
	full := runner{tier: suite.Full, resume: true, targets: []string{"lint"}}
	r.write("bin/fail", "")
	r.expectError(full, "released-program lint TestA TestAB TestAB/long TestEach/1.2+a", "failed: TestA")
	assert.Check(t, cmp.Contains(r.output.String(), "the cluster is on fire"))
	r.remove("bin/fail")
	r.expect(full, "TestA")
	assert.Check(t, cmp.Contains(r.output.String(), "with the 3 that passed earlier"))
	r.expect(full, "")
}

func TestAPassCountsForALaterTierOnlyIfNoStepWasLeftOut(t *testing.T) {
	r := newRepository(t)
	r.expect(runner{tier: suite.Quick}, "TestA TestAB")
	r.expect(runner{tier: suite.Full, resume: true}, "released-program TestAB TestAB/long TestEach/1.2+a")
	r.expect(runner{tier: suite.Exhaustive, resume: true}, "packages released-program TestEach/two_words")
}

func TestAnEditVoidsWhatDependsOnIt(t *testing.T) {
	const all = "packages released-program lint unit TestA TestAB TestAB/long TestEach/1.2+a TestEach/two_words"
	const readDocs = "packages released-program unit TestEach/two_words"
	r := newRepository(t)
	resume := runner{tier: suite.Exhaustive, resume: true, targets: []string{"lint", "unit"}, readDocs: []string{"unit"}}
	r.expect(resume, all)
	for _, edit := range []struct{ file, reruns string }{
		{"bin/ignored", ""}, {"README.md", readDocs}, {"docs/a.md", readDocs}, {"main.go", all}, {"new.go", all}, {"testdata/plan.md", all},
	} {
		r.write(edit.file, "second")
		r.expect(resume, edit.reruns)
	}

	assert.NilError(t, exec.Command("git", "-C", r.root, "add", ".").Run())
	r.expect(resume, "")
	r.remove("new.go")
	r.expect(resume, all)
	r.write("new.go", "second")
	r.expect(resume, "")
	assert.NilError(t, os.Chmod(filepath.Join(r.root, "new.go"), 0o755))
	r.expect(resume, all)
	resume.testFlags = []string{"-test.short"}
	r.expect(resume, all)
}

func TestAnEditDuringTheRunIsNotTakenForTested(t *testing.T) {
	r := newRepository(t)
	r.write("bin/edit", "")
	r.expectError(runner{resume: true}, "TestA TestAB", "the source changed")
	r.remove("bin/edit")
	r.expect(runner{resume: true}, "TestA TestAB")
	r.write("main.go", "first")
	r.expect(runner{resume: true}, "TestA TestAB")
}

func TestAPatternPicksCasesAndRecordsNothing(t *testing.T) {
	r := newRepository(t)
	r.expect(runner{tier: suite.Full, pattern: "TestA/none"}, "TestA TestAB")
	r.expect(runner{tier: suite.Exhaustive, pattern: "Each/two"}, "packages released-program TestEach/two_words")
	r.expectError(runner{pattern: "Each"}, "", "add TIER=full")
	r.expectError(runner{pattern: "Absent"}, "", "no case matches")
	r.expect(runner{tier: suite.Exhaustive, resume: true}, everything)
}

func TestNothingCanRunNowhere(t *testing.T) {
	for _, test := range []struct{ mistake, ran, message string }{
		{"undeclared", "", "no target would run TestEach/forgotten, TestNew"},
		{"skip-case", "TestA TestAB", "failed: TestA"},
		{"skip-step", "TestA TestAB", "failed: TestA"},
	} {
		r := newRepository(t)
		r.write("bin/"+test.mistake, "")
		r.expectError(runner{}, test.ran, test.message)
	}
}

func TestAFailedTargetOrBuildEndsTheRun(t *testing.T) {
	for target, ran := range map[string]string{"prepare": "", "released-program": "released-program", "lint": "released-program lint"} {
		r := newRepository(t)
		r.write("bin/fail-"+target, "")
		r.expectError(runner{tier: suite.Full, targets: []string{"lint", "unit"}}, ran, "make "+target)
	}
}

func TestAnInterruptedCaseCleansUpAndRunsAgain(t *testing.T) {
	r := newRepository(t)
	r.write("bin/hang", "")
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		defer interrupt()
		for ctx.Err() == nil && !strings.Contains(r.ran(), "waiting") {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	ran, err := r.run(ctx, runner{resume: true, targets: []string{"lint"}})
	assert.ErrorContains(t, err, "interrupted during TestA")
	assert.Equal(t, ran, "lint TestA TestA/waiting TestA/cleanup")
	r.remove("bin/hang")
	r.expect(runner{resume: true, targets: []string{"lint"}}, "TestA TestAB")
}

func TestARecordThatWasCutShortLosesOnlyItsLastPass(t *testing.T) {
	r := newRepository(t)
	r.expect(runner{}, "TestA TestAB")
	record, err := os.ReadFile(filepath.Join(r.root, resultsDir, "passed.jsonl"))
	assert.NilError(t, err)
	r.write(resultsDir+"/passed.jsonl", string(record[:len(record)-5]))
	r.expect(runner{resume: true}, "TestAB")
	r.expect(runner{resume: true}, "")
}

func TestListRunsNothing(t *testing.T) {
	r := newRepository(t)
	r.expect(runner{list: true}, "")
	assert.Check(t, cmp.Regexp(`(?s)quick +TestA\n.*exhaustive +TestEach/two_words +released-program packages\n`, r.output.String()))
}
