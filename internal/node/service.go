// Package node brings one machine's files and systemd units to a wanted state: observe, compare, install.
package node

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"slipway/internal/artifact"
)

// Service is a set of files that change together, and the unit that must restart when they do.
type Service struct {
	Name string
	// Title is what a plan calls it, such as "etcd 3.6.5".
	Title string
	// Pod is the path of a static pod's manifest, which Commands write. The pod has the service's name.
	Pod string
	// Commands run once the files are in place. Each must be safe to repeat.
	Commands [][]string
	// Unit is empty for a pod, and for a service that is only files.
	Unit     string
	Files    []File
	Programs []Program
	// Images are imported into containerd.
	Images []artifact.Ref
	// PinImages keeps the kubelet from collecting images that an offline node could not pull again.
	PinImages bool
	// Pulls are the images that it runs from a registry. A new version is pulled before anything stops.
	Pulls []artifact.Ref

	// After names services on the same node that must be healthy first.
	After []string
	// Needs names services that must be healthy first on every node that has them.
	Needs []string
	// Probe is a URL, as the node sees it, that answers 200 while the service is healthy.
	Probe string
	// Parts is set where the unit runs several components. Each has the name that a service of its own would have.
	Parts map[string]Part
	// Check is a command that succeeds while the service does its work, where no URL shows that.
	Check []string
	// FaultScript is one of Files. It prints a line for each fault in what the unit has set up in the kernel, and changes nothing.
	// A restart of the unit repairs them.
	FaultScript string
	// Watches names further programs that must stay up if they run at all. None has a probe.
	Watches []string
	// Reads lists folders, every file in which counts among its settings.
	Reads []string
	// Inputs are the paths that the user's settings tell it to read, and that slipway does not write.
	Inputs []Input
	// Makes lists files and folders that it writes for itself, which are therefore no inputs.
	Makes []string
	// Checkpoints are removed when the settings that they depend on change.
	Checkpoints []Checkpoint
	// StartTimeout, if set, is how long it has to become healthy, in place of a few minutes.
	StartTimeout time.Duration
	// MustBeActive is set where the probes count only once systemd calls the unit active.
	// Until then, what answers may be left from before the unit started.
	MustBeActive bool
	// ActiveLate waives MustBeActive unless the service was serving: the unit may wait for others, which wait for its probes.
	ActiveLate bool
	// Halt ends what goes on serving once the unit has stopped.
	Halt []string
	// Data is a path that, once the service has run, holds what nothing can make again.
	Data string
	// Disruption says what a restart costs. Such services restart on one node at a time.
	Disruption string
}

// Part is one of the components that a single unit runs.
type Part struct {
	// Probe is as for a Service. It may be empty.
	Probe string
	// Pod is set if the part runs as a static pod of its name. If not, it is a child of the unit's process, or inside that.
	Pod bool
}

// Input is a file or folder without which a service cannot start.
type Input struct {
	Path string
	// Setting is the key of the cluster file that names it.
	Setting string
}

// File is a small file, owned by root.
type File struct {
	Path    string
	Mode    fs.FileMode
	Content []byte
	// Masked, if set, is shown in place of the content, which is never read back from the node.
	Masked string
}

// Text makes a file that anyone may read.
func Text(path, content string) File { return File{Path: path, Mode: 0o644, Content: []byte(content)} }

// Certificate makes a readable file that is shown by description, since a diff of PEM says nothing.
func Certificate(path, pem, description string) File {
	return File{Path: path, Mode: 0o644, Content: []byte(pem), Masked: description}
}

// Secret makes a file that only root may read and that slipway never shows.
func Secret(path, content, description string) File {
	return File{Path: path, Mode: 0o600, Content: []byte(content), Masked: "secret: " + description}
}

// IsSecret reports whether only root may read the file.
func (f File) IsSecret() bool { return f.Mode == 0o600 }

// Record is the note that a service owns the paths, for files that reach a machine by another way than Install.
func Record(service string, paths []string) File {
	return Text("/var/lib/slipway/services/"+service+".paths", strings.Join(paths, "\n")+"\n")
}

func (f File) digest() string {
	sum := sha256.Sum256(f.Content)
	return hex.EncodeToString(sum[:])
}

// Program is an executable, or another large file, that comes from an artifact.
type Program struct {
	Path string
	Ref  artifact.Ref
}

// Packs reports whether compressing it gains anything.
func (p Program) Packs() bool { return !strings.HasSuffix(p.Path, ".zst") }

const programMode = 0o755

// Revision identifies everything that the service is made of.
func (s *Service) Revision() string {
	hash := sha256.New()
	for _, f := range s.Files {
		_, _ = fmt.Fprintf(hash, "%q %o %s\n", f.Path, f.Mode, f.digest())
	}
	for _, p := range s.Programs {
		_, _ = fmt.Fprintf(hash, "%q %s %s\n", p.Path, p.Ref.Name, p.Ref.Version)
	}
	for _, image := range s.Images {
		_, _ = fmt.Fprintln(hash, image.Image())
	}
	for _, argv := range s.Commands {
		_, _ = fmt.Fprintf(hash, "%q\n", argv)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Is reports whether the service has that name, or a part of that name.
func (s *Service) Is(name string) bool {
	_, isPart := s.Parts[name]
	return s.Name == name || isPart
}

// Pods returns the parts that are static pods.
func (s *Service) Pods() []*Service {
	var pods []*Service
	for _, name := range slices.Sorted(maps.Keys(s.Parts)) {
		if part := s.Parts[name]; part.Pod {
			pods = append(pods, &Service{Name: name, Probe: part.Probe})
		}
	}
	return pods
}

// Probes lists those of the service's parts, and then its own.
func (s *Service) Probes() []string {
	var probes []string
	for _, part := range s.Parts {
		probes = append(probes, part.Probe)
	}
	slices.Sort(probes)
	probes = append(probes, s.Probe)
	return slices.DeleteFunc(probes, func(probe string) bool { return probe == "" })
}

// Runs reports whether the service is more than files. Without a Unit, it is a static pod of its own name.
func (s *Service) Runs() bool { return s.Unit != "" || s.Pod != "" || s.Probe != "" }

// Paths lists the files and programs.
func (s *Service) Paths() []string {
	var paths []string
	for _, f := range s.Files {
		paths = append(paths, f.Path)
	}
	for _, p := range s.Programs {
		paths = append(paths, p.Path)
	}
	return paths
}
