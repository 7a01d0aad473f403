package backupstore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
	"slipway/internal/backupfile"
	"slipway/internal/fail"
	"slipway/test/s3store"
)

var (
	demo    = Owner{"demo", "aaaaaaaafirst"}
	newDemo = Owner{"demo", "bbbbbbbbsecond"}
	other   = Owner{"other", "ccccccccthird"}
)

// keys encrypt to one identity.
type keys struct{ *age.X25519Identity }

func newStore(t *testing.T) *Store {
	identity, err := age.GenerateX25519Identity()
	assert.NilError(t, err)
	endOfJanuary := func() time.Time { return time.Date(2027, 1, 31, 0, 0, 0, 0, time.UTC) }
	return &Store{Keys: keys{identity}, Now: endOfJanuary}
}

func (k keys) Encrypt(w io.Writer) (io.WriteCloser, error) { return age.Encrypt(w, k.Recipient()) }

func (k keys) Decrypt(r io.Reader, path string) (io.Reader, error) {
	plain, err := age.Decrypt(r, k)
	if err != nil {
		return nil, fail.Refused.Errorf("cannot decrypt %s", path).Then("use another identity")
	}
	return plain, nil
}

// draftOf returns a backup that was taken on that day of January 2027.
func draftOf(s *Store, owner Owner, day, size int) backupfile.Draft {
	body := make([]byte, size)
	copy(body[16:], "\xed\xda\x0c\xed")
	sum := sha256.Sum256(body)
	manifest := backupfile.Manifest{
		Cluster: owner.Cluster, UID: owner.UID,
		Taken: time.Date(2027, 1, day, 0, 0, 0, 0, time.UTC), Versions: artifact.Versions{Kubernetes: "1.34.3"},
	}
	header := backupfile.Header{Manifest: manifest, Record: []byte("{}")}
	return backupfile.Draft{Keys: s.Keys, Header: header, Snapshot: bytes.NewReader(append(body, sum[:]...))}
}

// backUp does as a backup does.
func backUp(ctx context.Context, s *Store, to Destination, draft backupfile.Draft) (location string, _ Pruned, _ error) {
	target, err := s.Prepare(ctx, to)
	if err != nil {
		return "", Pruned{}, err
	}
	if location, err = target.Save(ctx, draft); err != nil {
		return "", Pruned{}, err
	}
	pruned, err := target.Prune(ctx, ownerOf(draft.Header.Manifest))
	return location, pruned, err
}

func save(t *testing.T, s *Store, to Destination, owner Owner, day int) string {
	t.Helper()
	location, _, err := backUp(t.Context(), s, to, draftOf(s, owner, day, 512))
	assert.NilError(t, err)
	return location
}

// dayOf returns the day on which the backup that a location means was taken.
func dayOf(t *testing.T, s *Store, location string, owner Owner) int {
	t.Helper()
	file, err := s.Open(t.Context(), Source{Location: location}, owner)
	assert.NilError(t, err)
	defer file.Close()
	return file.Header.Manifest.Taken.Day()
}

func refusal(t *testing.T, s *Store, location string, owner Owner) error {
	t.Helper()
	_, err := s.Open(t.Context(), Source{Location: location}, owner)
	assert.Assert(t, fail.HasNext(err), "%v", err)
	return err
}

func startBucket(t *testing.T) *s3store.Store {
	bucket := s3store.Start(t)
	for name, value := range s3store.Env() {
		t.Setenv(name, value)
	}
	t.Setenv("AWS_ENDPOINT_URL_S3", bucket.URL)
	return bucket
}

// testFolder is an empty folder, with a way past slipway to its files.
type testFolder struct {
	location string
	names    func() []string
	read     func(name string) string
	write    func(name, content string)
}

func onDisk(t *testing.T) testFolder {
	dir := t.TempDir()
	return testFolder{
		location: dir,
		names: func() (names []string) {
			entries, err := os.ReadDir(dir)
			assert.NilError(t, err)
			for _, entry := range entries {
				names = append(names, entry.Name())
			}
			return names
		},
		read: func(name string) string {
			content, err := os.ReadFile(filepath.Join(dir, name))
			assert.NilError(t, err)
			return string(content)
		},
		write: func(name, content string) {
			assert.NilError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		},
	}
}

func inBucket(t *testing.T, bucket *s3store.Store) testFolder {
	prefix := t.Name() + "/"
	return testFolder{
		location: "s3://" + s3store.Bucket + "/" + t.Name(),
		names: func() (names []string) {
			for key := range strings.FieldsSeq(bucket.Keys(t)) {
				if name, within := strings.CutPrefix(key, prefix); within {
					names = append(names, name)
				}
			}
			return names
		},
		read:  func(name string) string { return bucket.Do(t, http.MethodGet, prefix+name, "") },
		write: func(name, content string) { bucket.Do(t, http.MethodPut, prefix+name, content) },
	}
}

func (f testFolder) expect(t *testing.T, locations ...string) {
	t.Helper()
	var names []string
	for _, location := range locations {
		names = append(names, path.Base(location))
	}
	slices.Sort(names)
	assert.DeepEqual(t, f.names(), names)
}
