package backupstore

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"slipway/internal/backupfile"
	"slipway/internal/fail"
)

// Destination is where a backup is to go. In a folder, slipway chooses its name.
type Destination struct {
	// Location is a folder if it is one on the disk, or is in a bucket and does not end in .backup.
	Location  string
	Overwrite bool
	Series    Series
	// Keep is how many of the cluster's backups of that series stay in a folder, with this one. 0 keeps all.
	Keep int
	// Stdout is written if the location is Standard.
	Stdout io.Writer
}

// Target is a destination that has been found usable.
type Target struct {
	Destination
	store *Store
	// folder is nil for standard output, and name is "" where slipway chooses one.
	folder folder
	name   string
	// before is what the folder held before the backup began.
	before []entry
	// chosen is the name that slipway has given the new backup.
	chosen string
}

// Prepare refuses a destination that a backup must not be written to. It changes nothing.
func (s *Store) Prepare(ctx context.Context, to Destination) (*Target, error) {
	t := &Target{Destination: to, store: s}
	if to.Location == "" {
		return nil, fail.Invalid.Errorf("--out names no file").Then("give a path, s3://BUCKET/PATH, or - for standard output")
	}
	if to.Location != Standard {
		var err error
		if t.folder, t.name, err = s.resolve(to.Location); err != nil {
			return nil, err
		}
	}
	if bucket, ok := t.folder.(*bucketFolder); ok && t.name != "" && !hasExtension(t.name) {
		t.folder, t.name = bucket.within(t.name), ""
	}
	switch {
	case to.Keep > 0 && (t.folder == nil || t.name != ""):
		return nil, fail.Invalid.Errorf("--keep needs a folder, and --out names one file").
			Then("give --out a folder that exists, or s3://BUCKET/PATH/; or leave --keep out")
	case t.folder == nil:
		return t, nil
	}
	var err error
	if t.before, err = t.folder.list(ctx); err != nil {
		return nil, err
	}
	return t, t.checkName()
}

func (t *Target) checkName() error {
	if t.name == "" {
		return nil
	}
	taken := t.holds(t.name)
	if _, onDisk := t.folder.(diskFolder); onDisk {
		info, err := os.Stat(t.Location)
		if err == nil && !info.Mode().IsRegular() {
			return fail.Invalid.Errorf("%s is not a regular file", t.Location).Then("give --out the name of a file, or - for standard output")
		}
		taken = !errors.Is(err, fs.ErrNotExist)
	}
	if taken && !t.Overwrite {
		return fail.Refused.Errorf("%s exists", t.Location).Then("choose another name, or pass --overwrite")
	}
	return nil
}

func (t *Target) holds(name string) bool {
	return slices.ContainsFunc(t.before, func(e entry) bool { return e.name == name && !e.unfinished })
}

// String says where the backup goes.
func (t *Target) String() string {
	switch {
	case t.folder == nil:
		return "standard output"
	case t.name == "":
		return "in " + t.folder.locate("")
	}
	return t.folder.locate(t.name)
}

// Save stores the backup, reads it back, and returns its location.
func (t *Target) Save(ctx context.Context, draft backupfile.Draft) (location string, _ error) {
	_, onDisk := t.folder.(diskFolder)
	switch {
	case t.folder == nil:
		return Standard, send(ctx, t.Stdout, draft)
	case t.name == "":
		t.chosen = t.freeName(draft.Header.Manifest)
		return t.folder.locate(t.chosen), t.folder.add(ctx, t.chosen, draft)
	case t.Overwrite && (onDisk || t.holds(t.name)):
		return t.folder.locate(t.name), t.folder.replace(ctx, t.name, draft)
	}
	return t.folder.locate(t.name), t.folder.add(ctx, t.name, draft)
}

// freeName takes the next second for a backup that follows another within one.
func (t *Target) freeName(m backupfile.Manifest) string {
	for slices.ContainsFunc(t.before, func(e entry) bool { return e.name == t.Series.name(m) }) {
		m.Taken = m.Taken.Add(time.Second)
	}
	return t.Series.name(m)
}
