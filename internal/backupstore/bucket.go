package backupstore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"slipway/internal/backupfile"
	"slipway/internal/fail"
	"slipway/internal/s3"
)

const (
	// A bucket cannot rename, so a backup has its name before it is read back.
	// Until then an object with this suffix stands beside it, and it does not count.
	unverifiedSuffix = ".slipway-unverified"
	// The backup that is to replace another is first stored under this suffix.
	spareSuffix = ".slipway-new"

	// cleanupLimit is how long a failed or interrupted upload may take to remove what it has left.
	cleanupLimit = 20 * time.Second
)

// bucketFolder is the objects whose keys start with a prefix, which is empty or ends in a slash.
type bucketFolder struct {
	client *s3.Bucket
	prefix string
}

func (b *bucketFolder) within(name string) *bucketFolder {
	return &bucketFolder{client: b.client, prefix: b.prefix + name + "/"}
}

func (b *bucketFolder) locate(name string) string { return b.client.URL(b.prefix + name) }

func (b *bucketFolder) list(ctx context.Context) ([]entry, error) {
	objects, err := b.client.List(ctx, b.prefix)
	var entries []entry
	unverified := map[string]bool{}
	for _, object := range objects {
		name, isMarker := strings.CutSuffix(object.Name, unverifiedSuffix)
		unverified[name] = unverified[name] || isMarker
		entries = append(entries, entry{name: name, modified: object.Modified, unfinished: isMarker})
	}
	// A marker's entry stands for its backup too.
	return slices.DeleteFunc(entries, func(e entry) bool { return unverified[e.name] && !e.unfinished }), err
}

func (b *bucketFolder) stream(ctx context.Context, name string) (io.ReadCloser, error) {
	return b.client.Download(ctx, b.prefix+name)
}

func (b *bucketFolder) open(ctx context.Context, name string, keys backupfile.Keys) (*backupfile.File, error) {
	stream, err := b.stream(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, backupfile.Missing(b.locate(name))
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = stream.Close() }()
	return backupfile.Receive(stream, b.locate(name), keys)
}

func (b *bucketFolder) add(ctx context.Context, name string, draft backupfile.Draft) error {
	file, err := draft.WriteTemp()
	if err != nil {
		return err
	}
	defer file.Close()
	const note = "slipway has not read the backup of this name back yet.\n"
	marker := b.prefix + name + unverifiedSuffix
	if err := b.client.Upload(ctx, marker, io.NewSectionReader(strings.NewReader(note), 0, int64(len(note)))); err != nil {
		return err
	}
	if err := b.upload(ctx, name, file); err != nil {
		b.discard(ctx, name)
		return err
	}
	return b.client.Remove(ctx, marker)
}

// replace overwrites a backup. It uploads a spare copy first, so that the bucket holds a verified backup at every moment.
func (b *bucketFolder) replace(ctx context.Context, name string, draft backupfile.Draft) error {
	file, err := draft.WriteTemp()
	if err != nil {
		return err
	}
	defer file.Close()
	spare := name + spareSuffix
	b.client.AbortUploads(ctx, b.prefix+spare)
	b.client.AbortUploads(ctx, b.prefix+name)
	if err := b.upload(ctx, spare, file); err != nil {
		b.discard(ctx, spare)
		return err
	}
	if err := b.upload(ctx, name, file); err != nil {
		return fmt.Errorf("the new backup is whole only in %s: %w", b.locate(spare), err)
	}
	return b.client.Remove(ctx, b.prefix+spare)
}

// upload stores the file, and fails unless the same bytes come back.
func (b *bucketFolder) upload(ctx context.Context, name string, file *backupfile.File) error {
	const next = "back up again; if this happens again, the store or a proxy before it is at fault, so use another"
	if err := b.client.Upload(ctx, b.prefix+name, file.Stored()); err != nil {
		return err
	}
	stream, err := b.stream(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return fail.Failed.Errorf("%s was gone when it was read back", b.locate(name)).Then(next)
	} else if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	sent, kept := sha256.New(), sha256.New()
	if _, err := io.Copy(kept, stream); err != nil {
		return err
	}
	if _, err := io.Copy(sent, file.Stored()); err != nil {
		return err
	}
	if !bytes.Equal(sent.Sum(nil), kept.Sum(nil)) {
		return fail.Failed.Errorf("%s was read back, and differs from what was sent", b.locate(name)).Then(next)
	}
	return nil
}

// discard removes what a failed upload has left, if it can. Otherwise the next backup does.
func (b *bucketFolder) discard(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
	defer cancel()
	_ = b.remove(ctx, entry{name: name, unfinished: true})
}

func (b *bucketFolder) remove(ctx context.Context, e entry) error {
	key := b.prefix + e.name
	if err := b.client.Remove(ctx, key); err != nil || !e.unfinished {
		return err
	}
	b.client.AbortUploads(ctx, key)
	// The marker goes last, or a kill would make the backup count.
	return b.client.Remove(ctx, key+unverifiedSuffix)
}
