package base

import (
	"bytes"
	"path"
	"slices"

	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/node"
)

const filesService = "files"

// WithPoolFiles fits the services to their host, and puts the pool's files there before anything starts.
// A service whose own settings name one of the files takes it over, so that it restarts when the file changes,
// and still has the earlier content to roll back to.
func WithPoolFiles(c *distro.Cluster, n *distro.Node, services []node.Service) ([]node.Service, error) {
	services = onHost(c, n, services)
	own := node.Service{Name: filesService, Title: "the files of pool " + n.Pool.Name}
	for _, f := range n.Pool.Files {
		if f.From != nil {
			own.Files = append(own.Files, node.Secret(f.Path, c.Value(*f.From), "from the pool's files"))
		} else {
			own.Files = append(own.Files, node.Text(f.Path, *f.Content))
		}
	}
	taken := map[string]bool{}
	for i := range services {
		s := &services[i]
		paths := append(s.Paths(), s.Pod)
		s.After = append(s.After, filesService)
		for _, f := range own.Files {
			if slices.Contains(paths, f.Path) {
				return nil, fail.Invalid.Errorf("pool %s lists %s, which slipway writes for %s", n.Pool.Name, f.Path, s.Name).Then("choose another path")
			}
		}
		// The list grows as it is read, since one of the pool's files may name another.
		for read := 0; read < len(s.Files); read++ {
			for _, f := range own.Files {
				if !slices.Contains(paths, f.Path) && (path.Dir(f.Path) == s.Reads || bytes.Contains(s.Files[read].Content, []byte(f.Path))) {
					s.Files, paths, taken[f.Path] = append(s.Files, f), append(paths, f.Path), true
				}
			}
		}
	}
	own.Files = slices.DeleteFunc(own.Files, func(f node.File) bool { return taken[f.Path] })
	return append([]node.Service{own}, services...), nil
}
