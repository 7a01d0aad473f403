package config

import (
	"path"
	"regexp"
	"strings"
)

// File is placed on every node of a pool.
type File struct {
	Path    string  `json:"path" jsonschema:"required" jsonschema_description:"An absolute path that slipway does not use itself, of letters, digits and . _ @ + -"`
	Content *string `json:"content,omitempty" jsonschema_description:"The text. Its mode is 0644, and plans show its diff."`
	From    *Secret `json:"from,omitempty" jsonschema_description:"In place of content. Its mode is 0600, and plans mask it."`
}

var nodePathPattern = regexp.MustCompile(`^(/[A-Za-z0-9._@+-]+){2,}$`)

func (p Pool) checkFiles(r *report, pool string) {
	seen := map[string]bool{}
	for i, file := range p.Files {
		at := item(field(pool, "files"), i)
		switch {
		case !nodePathPattern.MatchString(file.Path) || path.Clean(file.Path) != file.Path:
			r.reject(field(at, "path"), "%s must be a full path such as /etc/kubernetes/audit.yaml, of letters, digits and . _ @ + -", quote(file.Path))
		case strings.HasPrefix(file.Path+"/", "/var/lib/slipway/"):
			r.reject(field(at, "path"), "slipway keeps its records in /var/lib/slipway; choose another path")
		case seen[file.Path]:
			r.reject(field(at, "path"), "%s is listed twice; keep one", file.Path)
		}
		seen[file.Path] = true
		if (file.Content == nil) == (file.From == nil) && r.valid(field(at, "content"), field(at, "from")) {
			r.reject(at, "give exactly one of content and from")
		}
	}
}
