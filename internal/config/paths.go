package config

import (
	"os"
	"path/filepath"
	"strings"
)

// resolvePath makes name, the value of the key at path, absolute.
func resolvePath(r *report, path, name, dir string) string {
	first, rest, _ := strings.Cut(filepath.ToSlash(name), "/")
	switch {
	case hasControl(name), isKeyMaterial(name), strings.Contains(name, "://"):
		r.reject(path, "must be a path on this computer, not a URL or a file's contents")
	case first == "~":
		home, err := os.UserHomeDir()
		if err != nil {
			r.reject(path, "cannot expand ~: %v; write the full path", err)
		}
		return filepath.Join(home, rest)
	case strings.HasPrefix(first, "~"):
		r.reject(path, "only ~/ is expanded, not %s; write the full path", quote(first))
	case filepath.IsAbs(name):
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}
