package artifact

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	indexName   = "bundle.json"
	indexFormat = 1
)

var errNewerFormat = errors.New("it was written by a newer slipway")

// index is the content of bundle.json.
type index struct {
	Format int `json:"format"`
	// Sets remembers which components were bundled with each Kubernetes version.
	Sets      []Versions `json:"sets,omitempty"`
	Artifacts []entry    `json:"artifacts"`
}

type entry struct {
	Ref
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

func parseIndex(data []byte) (index, error) {
	// The format is read alone first, because a newer one may give the other fields new shapes.
	var header struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return index{}, err
	}
	if header.Format > indexFormat {
		return index{}, fmt.Errorf("%w (format %d; this one reads %d)", errNewerFormat, header.Format, indexFormat)
	}
	if header.Format != indexFormat {
		return index{}, errors.New("it names no format")
	}
	var x index
	if err := json.Unmarshal(data, &x); err != nil {
		return index{}, err
	}
	for _, e := range x.Artifacts {
		// Digests become file names.
		if !isDigest(e.SHA256) {
			return index{}, fmt.Errorf("%s: %q is not a SHA-256 digest", e.Ref, e.SHA256)
		}
	}
	return x, nil
}

func isDigest(s string) bool {
	sum, err := hex.DecodeString(s)
	return err == nil && len(sum) == 32 && s == strings.ToLower(s)
}

func (x *index) find(ref Ref) (entry, bool) {
	i := slices.IndexFunc(x.Artifacts, func(e entry) bool { return e.Ref == ref })
	if i < 0 {
		return entry{}, false
	}
	return x.Artifacts[i], true
}

// setOf returns the versions bundled with a Kubernetes version, which are empty if none were recorded.
func (x *index) setOf(kubernetes string) Versions {
	for _, set := range x.Sets {
		if set.Kubernetes == kubernetes {
			return set
		}
	}
	return Versions{}
}

func (x *index) uses(digest string) bool {
	return slices.ContainsFunc(x.Artifacts, func(e entry) bool { return e.SHA256 == digest })
}

// versions lists, oldest first, the versions at which the index has any artifact of the component.
func (x *index) versions(c component) []string {
	var versions []string
	for _, e := range x.Artifacts {
		if slices.Contains(c.artifacts, e.Name) && !slices.Contains(versions, e.Version) {
			versions = append(versions, e.Version)
		}
	}
	slices.SortFunc(versions, compare)
	return versions
}

// merge adds what other has, replacing equal refs. The result is sorted, so equal content gives equal bytes.
func (x *index) merge(other index) {
	for _, added := range other.Artifacts {
		x.Artifacts = append(slices.DeleteFunc(x.Artifacts, func(e entry) bool { return e.Ref == added.Ref }), added)
	}
	for _, added := range other.Sets {
		x.Sets = append(slices.DeleteFunc(x.Sets, func(v Versions) bool { return v.Kubernetes == added.Kubernetes }), added)
	}
	slices.SortFunc(x.Artifacts, func(a, b entry) int { return cmp.Compare(a.String(), b.String()) })
	slices.SortFunc(x.Sets, func(a, b Versions) int { return compare(a.Kubernetes, b.Kubernetes) })
}
