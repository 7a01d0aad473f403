// Package moto runs moto, a stand-in for AWS, for the length of a test.
package moto

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

const startLimit = 2 * time.Minute

// moto names its address once it listens, so the port can be the kernel's choice.
var listening = regexp.MustCompile(`Running on (http://127\.0\.0\.1:\d+)`)

// Start runs moto_server on a free loopback port until the test ends, and returns its URL.
// Each of env is a NAME=value for the server, such as MOTO_AMIS_PATH.
func Start(t testing.TB, env ...string) (url string) {
	t.Helper()
	server := exec.Command(program(t), "--host", "127.0.0.1", "--port", "0")
	server.Env = append(append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true", "PYTHONUNBUFFERED=1"), env...)
	log, logged, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	server.Stdout, server.Stderr = logged, logged
	err = server.Start()
	_ = logged.Close()
	if err != nil {
		t.Fatalf("start moto: %v", err)
	}
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
		_ = log.Close()
	})

	overdue := time.AfterFunc(startLimit, func() { _ = server.Process.Kill() })
	defer overdue.Stop()
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, log) }() // A full pipe would stall the server.
			return match[1]
		}
		said.WriteString(lines.Text() + "\n")
	}
	t.Fatalf("moto ended, or did not listen within %s:\n%s", startLimit, &said)
	return ""
}

// program asks scripts/moto, of the repository that the test runs in, where moto_server is.
func program(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	path, err := exec.CommandContext(t.Context(), filepath.Join(dir, "scripts", "moto"), "--installed").CombinedOutput()
	if err != nil {
		t.Fatalf("find moto: %v\n%snext: run `make test-tools`", err, path)
	}
	return strings.TrimSpace(string(path))
}
