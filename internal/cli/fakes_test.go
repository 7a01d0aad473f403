package cli_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
)

// fakeEngine answers questions from the files in $ENGINE_DIR. It fails every change, and notes it in "changes" there.
func fakeEngine(name string, args []string) int {
	dir := os.Getenv("ENGINE_DIR")
	if _, err := os.Stat(filepath.Join(dir, name+"-is-down")); err == nil {
		fmt.Fprintln(os.Stderr, "cannot connect to", name)
		return 1
	}
	objects, _ := os.ReadFile(filepath.Join(dir, args[0]+"s.json"))
	if args[0] == "save" {
		fmt.Println("an image")
		return 0
	}
	switch strings.Join(args[:min(2, len(args))], " ") {
	case "version", "version --format":
		fmt.Println(`{"Server": {"OsArch": "linux/amd64"}}`)
	case "info --format":
		fmt.Println(`{"Architecture": "x86_64"}`)
	case "image ls":
		fmt.Println("0123456789ab")
	case "container ls", "network ls":
		if len(objects) > 0 {
			fmt.Println("0123456789ab")
		}
	case "container inspect", "network inspect":
		fmt.Println(string(objects))
	default:
		fmt.Fprintln(os.Stderr, "the engine is out of order", os.WriteFile(filepath.Join(dir, "changes"), []byte(strings.Join(args, " ")), 0o600))
		return 1
	}
	return 0
}

// oneFile serves the same file as every artifact.
type oneFile struct {
	artifact.Source
	file artifact.File
}

func (s oneFile) Fetch(context.Context, artifact.Ref) (artifact.File, error) { return s.file, nil }

// fakeBundle keeps plan and apply away from the network.
func fakeBundle(t *testing.T) string {
	dir := t.TempDir()
	assert.NilError(t, writeFakeBundle(dir, t.TempDir(), ""))
	return dir
}

// writeFakeBundle adds that version of Kubernetes, or the default, to the bundle or the cache in dir.
func writeFakeBundle(dir, scratch, kubernetes string) error {
	content := []byte("a program")
	file := artifact.File{Path: filepath.Join(scratch, "program"), SHA256: fmt.Sprintf("%x", sha256.Sum256(content)), Size: int64(len(content))}
	if err := os.WriteFile(file.Path, content, 0o600); err != nil {
		return err
	}
	versions := artifact.Defaults(artifact.Versions{Kubernetes: kubernetes})
	return artifact.WriteBundle(context.Background(), dir, oneFile{file: file}, versions, []string{"amd64"}, nil)
}
