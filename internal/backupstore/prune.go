package backupstore

import (
	"context"
	"slices"
	"strings"

	"slipway/internal/fail"
)

// Pruned is what Prune did.
type Pruned struct {
	// Deleted holds the locations of backups.
	Deleted []string
	// Doubtful says why files that are named as the owner's were left alone.
	Doubtful []string
}

// Prune deletes the owner's older backups beyond Keep, and what its killed runs have left. Call it once Save has succeeded.
//
// It touches only what was there before the backup began, so two runs at once never delete each other's.
// A file must be named as the owner's, and must say inside that it is. No other counts towards Keep either.
func (t *Target) Prune(ctx context.Context, owner Owner) (Pruned, error) {
	var pruned Pruned
	if t.folder == nil || t.name != "" {
		return pruned, nil
	}
	var older []entry
	for _, e := range t.namedAs(owner) {
		switch {
		case e.unfinished:
			if err := t.removeIfUnfinished(ctx, e.name); err != nil {
				return pruned, err
			}
		case t.Keep > 0:
			if doubt := t.whyNotPrunable(ctx, e.name, owner); doubt != "" {
				pruned.Doubtful = append(pruned.Doubtful, doubt)
			} else {
				older = append(older, e)
			}
		}
	}
	for i, e := range older {
		// The new backup is one of those that are kept.
		if i < t.Keep-1 {
			continue
		}
		if err := t.folder.remove(ctx, e); err != nil {
			return pruned, err
		}
		pruned.Deleted = append(pruned.Deleted, t.folder.locate(e.name))
	}
	return pruned, context.Cause(ctx)
}

// removeIfUnfinished looks again, since another run may have finished that backup while this one took its own.
func (t *Target) removeIfUnfinished(ctx context.Context, name string) error {
	entries, err := t.folder.list(ctx)
	i := slices.IndexFunc(entries, func(e entry) bool { return e.name == name && e.unfinished })
	if err != nil || i < 0 {
		return err
	}
	return t.folder.remove(ctx, entries[i])
}

// namedAs returns the entries whose names are of the owner and the series, newest first.
func (t *Target) namedAs(owner Owner) []entry {
	named := slices.DeleteFunc(slices.Clone(t.before), func(e entry) bool {
		name, generated := parseName(e.name)
		return !generated || name.series != t.Series || !name.owner.mayBe(owner)
	})
	// In one series of one cluster, the names first differ in their times.
	slices.SortFunc(named, func(a, b entry) int { return strings.Compare(b.name, a.name) })
	return named
}

// whyNotPrunable returns "" for a backup that is provably an older one of the owner's, and otherwise why it is not.
func (t *Target) whyNotPrunable(ctx context.Context, name string, owner Owner) string {
	if name > t.chosen {
		// If it counted, it would hold its place for good, and push out those that really are the newest.
		return t.folder.locate(name) + " is dated after this backup, so one of the two clocks was wrong"
	}
	manifest, err := t.store.readManifest(ctx, t.folder, name)
	switch {
	case err != nil:
		return fail.Headline(err)
	case manifest == nil || ownerOf(*manifest) != owner:
		return t.folder.locate(name) + " is not a backup of this cluster"
	}
	return ""
}
