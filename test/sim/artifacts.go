package sim

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"

	"slipway/internal/artifact"
)

// artifacts implements artifact.Source. It has every release, and a program's content is its own name and version.
type artifacts struct {
	*run
	edition *artifact.Edition
}

func (a artifacts) Resolve(_ context.Context, want artifact.Versions) (artifact.Versions, error) {
	return a.edition.Defaults(want), nil
}

func (artifacts) Check(context.Context, artifact.Ref) error { return nil }

func (artifacts) HoldsImages() bool { return false }

func (a artifacts) Fetch(_ context.Context, ref artifact.Ref) (_ artifact.File, err error) {
	content := ref.String()
	digest := digestOf(content)
	path := filepath.Join(a.world.dir, digest)
	a.peek(func() {
		if a.world.programs[digest] == "" {
			a.world.programs[digest] = content
			err = os.WriteFile(path, []byte(content), 0o600)
		}
	})
	return artifact.File{Path: path, SHA256: digest, Size: int64(len(content))}, err
}

// versionOfProgram reads the content that Fetch gives a program.
func versionOfProgram(content string) string {
	_, rest, _ := strings.Cut(content, " ")
	version, _, _ := strings.Cut(rest, " ")
	return version
}

func digestOf(content string) string {
	sum := sha256.Sum256([]byte(content))
	return hex.EncodeToString(sum[:])
}
