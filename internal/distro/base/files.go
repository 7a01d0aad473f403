package base

import (
	"bytes"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/node"
)

const filesService = "files"

// WithPoolFiles fits the services to their host, and puts the pool's files there before anything starts.
// A service whose own settings name one of the files, or its folder, takes it over, so that it restarts when the file changes,
// and still has the earlier content to roll back to.
func WithPoolFiles(c *distro.Cluster, n *distro.Node, services []node.Service) ([]node.Service, error) {
	services = onHost(c, n, services)
	own := node.Service{Name: filesService, Title: "the files of pool " + n.Pool.Name, Files: PoolFiles(c, n.Pool)}
	written := own.Paths()
	taken := map[string]bool{}
	for i := range services {
		s := &services[i]
		paths := append(s.Paths(), s.Pod)
		written = append(written, paths...)
		s.After = append(s.After, filesService)
		for _, f := range own.Files {
			if slices.Contains(paths, f.Path) {
				return nil, fail.Invalid.Errorf("pool %s lists %s, which slipway writes for %s", n.Pool.Name, f.Path, s.Name).Then("choose another path")
			}
		}
		for _, f := range readBy(c, s, own.Files) {
			s.Files, taken[f.Path] = append(s.Files, f), true
		}
		if s.Is(distro.Kubelet) {
			s.Checkpoints = kubeletCheckpoints(c, s)
		}
	}
	for i := range services {
		s := &services[i]
		s.Inputs = slices.DeleteFunc(inputs(c, s), func(input node.Input) bool {
			inWritten := slices.ContainsFunc(written, func(file string) bool { return covers(input.Path, file) })
			return inWritten || slices.ContainsFunc(s.Makes, func(made string) bool { return covers(made, input.Path) })
		})
	}
	own.Files = slices.DeleteFunc(own.Files, func(f node.File) bool { return taken[f.Path] })
	return append([]node.Service{own}, services...), nil
}

// PoolFiles returns the pool's files with their content.
func PoolFiles(c *distro.Cluster, pool *config.Pool) []node.File {
	var files []node.File
	for _, f := range pool.Files {
		if f.From != nil {
			files = append(files, node.Secret(f.Path, c.Value(*f.From), "from the pool's files"))
		} else {
			files = append(files, node.Text(f.Path, *f.Content))
		}
	}
	return files
}

// readBy returns those of the pool's files that the service reads.
func readBy(c *distro.Cluster, s *node.Service, pool []node.File) []node.File {
	folders := slices.Clone(s.Reads)
	if s.Unit != "" {
		folders = append(folders, unitDir+s.Unit+".d")
	}
	settings := usersText(c, s)
	var read []node.File
	unread := slices.Clone(pool)
	take := func(reads func(file string) bool) {
		unread = slices.DeleteFunc(unread, func(f node.File) bool {
			isRead := reads(f.Path)
			if isRead {
				read = append(read, f)
			}
			return isRead
		})
	}
	// slipway's own files also name folders, such as that of static pods, whose files need no restart. So only a whole path counts there.
	for _, from := range s.Files {
		take(func(file string) bool {
			inFolder := slices.ContainsFunc(folders, func(folder string) bool { return covers(folder, file) })
			return inFolder || bytes.Contains(from.Content, []byte(file))
		})
	}
	take(func(file string) bool { return names(settings, file) })
	// The list grows as it is read, since one of the pool's files may name another.
	for i := 0; i < len(read); i++ {
		from := read[i]
		take(func(file string) bool { return refersTo(from, file) })
	}
	return read
}
