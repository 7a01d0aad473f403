// Package backupstore keeps backups in folders, in buckets and on the standard streams.
// It names them, finds the newest and prunes old ones. Package backupfile is their format.
package backupstore

import (
	"context"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"slipway/internal/backupfile"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/s3"
)

// Standard is the location that means standard input or output.
const Standard = "-"

// Store reaches backups by their locations: a path, an s3:// URL, or Standard.
type Store struct {
	Keys backupfile.Keys
	// StateBucket is the cluster file's state.s3, or nil. Its settings serve for locations in the same bucket.
	StateBucket *config.S3
	// Now, if set, stands in for this computer's clock.
	Now func() time.Time
}

// folder holds backups, on a disk or in a bucket.
type folder interface {
	// locate returns a file's location. For "" it is the folder's own, with a final separator.
	locate(name string) string
	list(context.Context) ([]entry, error)
	stream(ctx context.Context, name string) (io.ReadCloser, error)
	open(ctx context.Context, name string, keys backupfile.Keys) (*backupfile.File, error)
	// add stores a backup under a name that is free, and replace under one that need not be. Both read it back.
	add(ctx context.Context, name string, draft backupfile.Draft) error
	replace(ctx context.Context, name string, draft backupfile.Draft) error
	remove(context.Context, entry) error
}

// entry is a file in a folder.
type entry struct {
	name     string
	modified time.Time
	// unfinished is set for what a run has begun to store under the name, and has not verified.
	unfinished bool
}

var (
	urlPattern    = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+]+)://(.*)`)
	bucketPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{1,253}[A-Za-z0-9]$`)
)

// resolve splits a location into a folder and a name in it. The name is "" if the location is the folder itself.
func (s *Store) resolve(location string) (_ folder, name string, _ error) {
	url := urlPattern.FindStringSubmatch(location)
	switch {
	case url == nil && strings.HasPrefix(strings.ToLower(location), "s3:"):
		// Taken for a path, it would leave the backup on this computer.
		return nil, "", fail.Invalid.Errorf("s3: is not followed by two slashes").Then("give s3://BUCKET/PATH")
	case url == nil:
		if info, err := os.Stat(location); err == nil && info.IsDir() {
			return diskFolder(location + string(filepath.Separator)), "", nil
		}
		dir, name := filepath.Split(location)
		return diskFolder(dir), name, nil
	case !strings.EqualFold(url[1], "s3"):
		// The URL is not shown, since it may hold a password or a signature.
		return nil, "", fail.Invalid.Errorf("slipway keeps no backups at %s:// URLs", url[1]).
			Then("give s3://BUCKET/PATH, with the store's URL in AWS_ENDPOINT_URL_S3; or give - and pipe the backup through another program")
	}
	bucket, key, _ := strings.Cut(url[2], "/")
	if err := checkURL(bucket, key); err != nil {
		return nil, "", err
	}
	prefix, name := path.Split(key)
	return &bucketFolder{client: s3.ForLargeObjects(bucket, s.StateBucket), prefix: prefix}, name, nil
}

func checkURL(bucket, key string) error {
	if !bucketPattern.MatchString(bucket) {
		return fail.Invalid.Errorf("the s3:// URL does not start with a bucket's name").
			Then("give s3://BUCKET/PATH; credentials go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a store's URL in AWS_ENDPOINT_URL_S3")
	}
	// Some stores and proxies tidy such paths and others do not, so the object would have two names.
	parts := strings.Split(strings.TrimSuffix(key, "/"), "/")
	untidy := slices.ContainsFunc(parts, func(part string) bool { return part == "" || part == "." || part == ".." })
	if key != "" && untidy || strings.ContainsFunc(key, unicode.IsControl) {
		return fail.Invalid.Errorf("the path %q in the bucket has an empty, . or .. part, or a control character", key).
			Then("give a plain path, such as s3://%s/nightly/", bucket)
	}
	return nil
}

// readManifest returns nil for etcd's data alone.
func (s *Store) readManifest(ctx context.Context, in folder, name string) (*backupfile.Manifest, error) {
	stream, err := in.stream(ctx, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = stream.Close() }()
	return backupfile.ReadManifest(stream, in.locate(name), s.Keys)
}
