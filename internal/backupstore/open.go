package backupstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"slipway/internal/backupfile"
	"slipway/internal/fail"
)

// Source is where a backup comes from.
type Source struct {
	Location string
	// Stdin is read if the location is Standard.
	Stdin io.Reader
}

// Open reads and verifies the whole backup. For a folder, that is the owner's newest.
func (s *Store) Open(ctx context.Context, from Source, owner Owner) (*backupfile.File, error) {
	switch from.Location {
	case "":
		// An unset variable must not come to mean the working directory.
		return nil, backupfile.Missing("")
	case Standard:
		return s.receive(ctx, from.Stdin)
	}
	in, name, err := s.resolve(from.Location)
	if err != nil {
		return nil, err
	}
	// In a bucket, only a listing shows whether a name is a folder's.
	if bucket, ok := in.(*bucketFolder); ok && name != "" && !hasExtension(name) {
		entries, err := bucket.within(name).list(ctx)
		if err == nil && len(entries) > 0 {
			return s.openNewest(ctx, bucket.within(name), entries, owner)
		}
		file, openErr := in.open(ctx, name, s.Keys)
		if openErr != nil {
			return nil, cmp.Or(err, openErr)
		}
		return file, nil
	}
	if name != "" {
		return in.open(ctx, name, s.Keys)
	}
	entries, err := in.list(ctx)
	if err != nil {
		return nil, err
	}
	return s.openNewest(ctx, in, entries, owner)
}

// IsChosen reports whether Open chose the file from a folder.
func IsChosen(from Source, file *backupfile.File) bool {
	return from.Location != Standard && path.Base(filepath.ToSlash(from.Location)) != path.Base(filepath.ToSlash(file.Path))
}

// candidate is a backup that may be the newest.
type candidate struct {
	name  string
	owner Owner
	taken time.Time
	// unreadable says why the owner is not known. taken is then the file's time.
	unreadable error
}

// openNewest opens the owner's newest backup among the entries.
// It refuses, and names the choices, where it would have to take an older one or choose between clusters.
func (s *Store) openNewest(ctx context.Context, in folder, entries []entry, owner Owner) (*backupfile.File, error) {
	all := s.candidates(ctx, in, entries)
	wanted := slices.DeleteFunc(slices.Clone(all), func(c candidate) bool { return !c.owner.mayBe(owner) })
	switch {
	case len(all) == 0:
		return nil, fail.Refused.Errorf("%s holds no backup", in.locate("")).
			Then("name the folder that slipway backup wrote to, or one file; a snapshot, a data file or a backup from before a restore must be named")
	case len(wanted) == 0:
		const text = "%s holds no backup of this cluster. The newest of each other cluster is:%s"
		return nil, fail.Refused.Errorf(text, in.locate(""), describe(in, newestOfEach(all))).
			Then("check -f and --workspace, and the folder; if one of those files is meant, name it")
	case len(newestOfEach(wanted)) > 1:
		const text = "%s holds backups of several clusters. The newest of each is:%s"
		return nil, fail.Refused.Errorf(text, in.locate(""), describe(in, newestOfEach(wanted))).Then("name one of those files")
	case len(wanted) > 1 && s.isFromFuture(wanted[0]):
		const text = "a backup in %s is dated in the future, so a clock is wrong and the newest is not known:%s"
		return nil, fail.Refused.Errorf(text, in.locate(""), describe(in, s.upToFirstPast(wanted))).Then("name one of those files")
	}

	newest := wanted[0]
	file, err := in.open(ctx, newest.name, s.Keys)
	if err != nil {
		return nil, offerOlder(err, in, wanted[1:])
	}
	if file.Header == nil || newest.unreadable != nil || !ownerOf(file.Header.Manifest).mayBe(newest.owner) {
		file.Close()
		problem := fail.Refused.Errorf("%s is not the backup that its name stands for", file.Path).Then("rename it, or name one file")
		return nil, offerOlder(cmp.Or(newest.unreadable, problem), in, wanted[1:])
	}
	return file, nil
}

// clockSlack is how far the clocks of two computers may differ without one of them being wrong.
const clockSlack = time.Hour

func (s *Store) isFromFuture(c candidate) bool {
	now := time.Now
	if s.Now != nil {
		now = s.Now
	}
	return c.taken.After(now().Add(clockSlack))
}

// upToFirstPast returns the candidates that are dated in the future, and the newest of the others.
func (s *Store) upToFirstPast(candidates []candidate) []candidate {
	for i, c := range candidates {
		if !s.isFromFuture(c) {
			return candidates[:i+1]
		}
	}
	return candidates
}

// candidates returns the folder's backups, newest first. It reads only those whose names slipway did not choose.
func (s *Store) candidates(ctx context.Context, in folder, entries []entry) []candidate {
	var all []candidate
	for _, e := range entries {
		name, generated := parseName(e.name)
		switch {
		case e.unfinished || !hasExtension(e.name):
		case generated && name.series == BeforeRestore:
			// A restore that is run again would otherwise bring back the data that it set out to replace.
		case generated:
			all = append(all, candidate{name: e.name, owner: name.owner, taken: name.taken})
		default:
			manifest, err := s.readManifest(ctx, in, e.name)
			if err != nil {
				all = append(all, candidate{name: e.name, taken: e.modified, unreadable: err})
			} else if manifest != nil {
				all = append(all, candidate{name: e.name, owner: ownerOf(*manifest), taken: manifest.Taken})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return b.taken.Compare(a.taken) })
	return all
}

// newestOfEach returns the first candidate of each cluster.
func newestOfEach(candidates []candidate) []candidate {
	var newest []candidate
	for _, c := range candidates {
		sameCluster := func(other candidate) bool { return other.owner.mayBe(c.owner) }
		if c.unreadable == nil && !slices.ContainsFunc(newest, sameCluster) {
			newest = append(newest, c)
		}
	}
	return newest
}

func describe(in folder, candidates []candidate) string {
	var text strings.Builder
	for _, c := range candidates {
		cluster := strings.TrimSpace(c.owner.Cluster + " with UID " + shortUID(c.owner.UID))
		fmt.Fprintf(&text, "\n  %s (cluster %s, taken %s)", in.locate(c.name), cluster, c.taken.Format(time.RFC3339))
	}
	return text.String()
}

// offerOlder adds the next backup to the advice about one that cannot be used.
func offerOlder(err error, in folder, older []candidate) error {
	refusal, ok := errors.AsType[*fail.Error](err)
	if !ok || refusal.Kind != fail.Refused || len(older) == 0 {
		return err
	}
	return refusal.Then("%s; the backup before it is %s", refusal.Next, in.locate(older[0].name))
}
