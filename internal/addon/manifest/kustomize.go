package manifest

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// building guards the schema that kustomize keeps in a global.
var building sync.Mutex

func (r *reader) kustomization(dir string) error {
	building.Lock()
	defer building.Unlock()
	files := &localOnly{FileSystem: filesys.MakeFsOnDisk()}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, dir)
	var data []byte
	if err = cmp.Or(files.refusal, err); err == nil {
		data, err = built.AsYaml()
	}
	if err != nil {
		return fmt.Errorf("the kustomization in %s: %w", dir, withoutValues(err))
	}
	return r.add(dir, data)
}

// localOnly stops at a kustomization that would run git or download something that no checksum covers.
type localOnly struct {
	filesys.FileSystem
	// refusal is kept because kustomize takes any failure to read a kustomization for its absence.
	refusal error
}

func (l *localOnly) ReadFile(path string) ([]byte, error) {
	data, err := readFile(path)
	var k types.Kustomization
	if len(data) > maxMiB<<20 {
		return nil, errTooLarge
	}
	if err != nil || !isKustomization(path) || k.Unmarshal(data) != nil {
		return data, err
	}
	k.FixKustomization()
	for _, part := range partsOf(k) {
		// Some entries may be whole documents in place of paths.
		if !strings.Contains(part, "\n") && !l.Exists(filepath.Join(filepath.Dir(path), part)) {
			l.refusal = fmt.Errorf("%s names %s, which is not on this computer; list a URL under manifests, with its checksum", path, part)
			return nil, l.refusal
		}
	}
	return data, nil
}

// partsOf lists all that kustomize would take from a URL as readily as from a path.
func partsOf(k types.Kustomization) []string {
	parts := slices.Concat(k.Resources, k.Components, k.Crds, k.Configurations, k.Generators, k.Transformers, k.Validators,
		[]string{k.OpenAPI["path"]})
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // kustomize still reads it
		parts = append(parts, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // likewise
		if !strings.Contains(string(patch), "{") {
			parts = append(parts, string(patch))
		}
	}
	for _, replacement := range k.Replacements {
		parts = append(parts, replacement.Path)
	}
	generated := func(sources types.KvPairSources) {
		parts = append(parts, sources.EnvSources...)
		for _, file := range sources.FileSources {
			// It is PATH, or KEY=PATH.
			parts = append(parts, file[strings.Index(file, "=")+1:])
		}
	}
	for _, generator := range k.ConfigMapGenerator {
		generated(generator.KvPairSources)
	}
	for _, generator := range k.SecretGenerator {
		generated(generator.KvPairSources)
	}
	return parts
}
