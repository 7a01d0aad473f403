package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// source identifies the working tree by its content, whether committed or not.
type source struct {
	code, codeAndDocs string
}

func (s source) digestFor(j job) string {
	if j.readsDocs {
		return s.codeAndDocs
	}
	return s.code
}

// readSource digests every file that Git does not ignore, along with Go's version and the flags for the tests.
func readSource(ctx context.Context, root string, testFlags []string) (source, error) {
	listed, err := exec.CommandContext(ctx, "git", "-C", root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").Output()
	if err != nil {
		return source{}, fmt.Errorf("listing the source with git: %w", err)
	}
	paths := strings.FieldsFunc(string(listed), func(r rune) bool { return r == 0 })
	slices.Sort(paths)

	code := fmt.Appendf(nil, "%s %q\n", runtime.Version(), testFlags)
	var docs []byte
	for _, path := range paths {
		description, err := describeFile(filepath.Join(root, path))
		switch {
		case errors.Is(err, fs.ErrNotExist): // deleted, and not yet committed
		case err != nil:
			return source{}, err
		case isDocumentation(path):
			docs = fmt.Appendf(docs, "%q %s\n", path, description)
		default:
			code = fmt.Appendf(code, "%q %s\n", path, description)
		}
	}
	return source{code: digest(code), codeAndDocs: digest(slices.Concat(code, docs))}, nil
}

// isDocumentation leaves out Markdown in other folders, which may be a test's input or expected output.
func isDocumentation(path string) bool {
	atTop := !strings.Contains(path, "/")
	return strings.HasPrefix(path, "docs/") || atTop && strings.HasSuffix(path, ".md")
}

// describeFile covers what Git would store: a link's target, or a file's content and whether it is executable.
func describeFile(path string) (string, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return "", err
	}
	switch {
	case info.IsDir(): // another repository
		return "folder", nil
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		return "link " + target, err
	}
	content, err := os.ReadFile(path)
	return fmt.Sprint(digest(content), " executable=", info.Mode()&0o100 != 0), err
}

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }
