package cli_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"slipway/internal/cli"
	"slipway/internal/config"
	"slipway/internal/state"
)

// TestMain puts these commands first on PATH, so no script can reach a real engine.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"slipway": func() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) },
		"docker":  func() { os.Exit(fakeEngine("docker", os.Args[1:])) },
		"podman":  func() { os.Exit(fakeEngine("podman", os.Args[1:])) },
	})
}

func TestScripts(t *testing.T) {
	bundle := fakeBundle(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("ENGINE_DIR", filepath.Join(env.WorkDir, "engine"))
			env.Setenv("SLIPWAY_BUNDLE", bundle)
			return os.MkdirAll(env.Getenv("ENGINE_DIR"), 0o755)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "nowhere": nowhere, "hold-lock": holdLock, "follow": follow, "fill-cache": fillCache,
		},
	})
}

// exits CODE COMMAND... demands that exact exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// follow runs, in a shell, the first command between backquotes in the advice of the last one.
func follow(ts *testscript.TestScript, _ bool, _ []string) {
	match := regexp.MustCompile("(?m)^next: [^`\n]*`([^`]+)`").FindStringSubmatch(ts.ReadFile("stderr"))
	if match == nil {
		ts.Fatalf("the advice has no command")
	}
	ts.Check(ts.Exec("sh", "-c", match[1]))
}

// fill-cache gives the cache of downloads all of Kubernetes 1.33.4 and 1.34.3.
func fillCache(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Setenv("XDG_CACHE_HOME", ts.MkAbs("cache"))
	for _, version := range []string{"1.33.4", "1.34.3"} {
		ts.Check(writeFakeBundle(ts.MkAbs("cache/slipway/artifacts"), ts.MkAbs("."), version))
	}
}

// nowhere PATTERN DIR demands a folder with files in it, none of which matches.
func nowhere(ts *testscript.TestScript, _ bool, args []string) {
	pattern, files := regexp.MustCompile(args[0]), 0
	ts.Check(filepath.WalkDir(ts.MkAbs(args[1]), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files++
			if pattern.MatchString(ts.ReadFile(path)) {
				ts.Fatalf("%s matches %s", path, pattern)
			}
		}
		return err
	}))
	if files == 0 {
		ts.Fatalf("%s holds no file", args[1])
	}
}

// hold-lock CLUSTER acts as another run until the script ends.
func holdLock(ts *testscript.TestScript, _ bool, args []string) {
	unlock, err := state.Open(config.State{Path: ts.MkAbs(".slipway")}, args[0]).Lock(context.Background())
	ts.Check(err)
	ts.Defer(unlock)
}
