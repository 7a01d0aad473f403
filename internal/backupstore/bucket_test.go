package backupstore

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/test/s3store"
)

// inTwoParts is the size of a snapshot that takes a multipart upload.
const inTwoParts = 17 << 20

func TestBucket(t *testing.T) {
	bucket := startBucket(t)
	for name, test := range map[string]func(*testing.T, *Store, *s3store.Store, testFolder){
		"killed":          aKillAtAnyRequestLosesNothing,
		"killed_replace":  aKillNeverLeavesANameWithoutABackup,
		"killed_in_parts": abandonedPartsAreRemoved,
		"corrupting":      aBackupThatComesBackChangedDoesNotCount,
		"broken_download": aDownloadGoesOnWhereItBroke,
		"pages":           aLongListingIsReadToItsEnd,
		"settings":        theStatesSettingsServeOnlyItsBucket,
		"no_credentials":  noMetadataServiceIsAskedUnbidden,
	} {
		t.Run(name, func(t *testing.T) {
			defer bucket.Behave(nil)
			test(t, newStore(t), bucket, inBucket(t, bucket))
		})
	}
}

// dieAfter lets so many requests through, as if the program were then killed. It reports whether any was refused.
func dieAfter(bucket *s3store.Store, requests int) (died func() bool) {
	var seen atomic.Int32
	bucket.Behave(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if int(seen.Add(1)) > requests {
			s3store.Refuse(w, r, http.StatusForbidden, "AccessDenied")
			return
		}
		next.ServeHTTP(w, r)
	})
	return func() bool {
		bucket.Behave(nil)
		return int(seen.Load()) > requests
	}
}

func aKillAtAnyRequestLosesNothing(t *testing.T, s *Store, bucket *s3store.Store, f testFolder) {
	to := Destination{Location: f.location, Keep: 1}
	// A listing, the marker, the upload and the reading come first.
	const verifiedAfter = 4
	for requests, day := 0, 1; ; requests, day = requests+1, day+2 {
		f.expect(t, save(t, s, to, demo, day))
		died := dieAfter(bucket, requests)
		_, _, _ = backUp(t.Context(), s, to, draftOf(s, demo, day+1, 512))
		killed := died()
		want := day
		if requests > verifiedAfter {
			want = day + 1
		}
		assert.Equal(t, dayOf(t, s, f.location, demo), want, "after %d requests", requests)
		if !killed {
			assert.Assert(t, requests > verifiedAfter)
			return
		}
	}
}

func aKillNeverLeavesANameWithoutABackup(t *testing.T, s *Store, bucket *s3store.Store, f testFolder) {
	to := Destination{Location: f.location + "/last.backup", Overwrite: true}
	days := map[int]bool{}
	for requests, killed := 0, true; killed; requests++ {
		f.expect(t, save(t, s, to, demo, 1))
		died := dieAfter(bucket, requests)
		_, _, _ = backUp(t.Context(), s, to, draftOf(s, demo, 2, 512))
		killed = died()
		days[dayOf(t, s, to.Location, demo)] = true
	}
	assert.DeepEqual(t, days, map[int]bool{1: true, 2: true})
}

func abandonedPartsAreRemoved(t *testing.T, s *Store, bucket *s3store.Store, f testFolder) {
	hasParts := func() bool { return strings.Contains(bucket.Do(t, http.MethodGet, "?uploads", ""), "<UploadId>") }
	to := Destination{Location: f.location}
	// A listing, the marker, the start of the upload and its first part.
	died := dieAfter(bucket, 4)
	_, _, err := backUp(t.Context(), s, to, draftOf(s, demo, 1, inTwoParts))
	assert.Assert(t, died() && err != nil && hasParts())
	assert.Assert(t, !strings.Contains(strings.ToLower(err.Error()), "canary"))

	location, _, err := backUp(t.Context(), s, to, draftOf(s, demo, 2, inTwoParts))
	assert.NilError(t, err)
	assert.Assert(t, !hasParts())
	f.expect(t, location)
	assert.Equal(t, dayOf(t, s, f.location, demo), 2)
}

// editDownloads passes the replies that bring objects through edit.
func editDownloads(bucket *s3store.Store, edit func(body []byte) []byte) {
	bucket.Behave(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Get("x-id") != "GetObject" {
			next.ServeHTTP(w, r)
			return
		}
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, r)
		for name, values := range reply.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(reply.Code)
		_, _ = w.Write(edit(reply.Body.Bytes()))
	})
}

func aBackupThatComesBackChangedDoesNotCount(t *testing.T, s *Store, bucket *s3store.Store, f testFolder) {
	folder := Destination{Location: f.location, Keep: 1}
	file := Destination{Location: f.location + "/last.backup", Overwrite: true}
	good := []string{save(t, s, folder, demo, 1), save(t, s, file, demo, 1)}
	editDownloads(bucket, func(body []byte) []byte {
		body[len(body)-1] ^= 1
		return body
	})
	for _, to := range []Destination{folder, file} {
		_, _, err := backUp(t.Context(), s, to, draftOf(s, demo, 2, 512))
		assert.ErrorContains(t, err, "differs from what was sent")
	}
	bucket.Behave(nil)
	f.expect(t, good...)
	assert.Equal(t, dayOf(t, s, file.Location, demo), 1)
}

func aDownloadGoesOnWhereItBroke(t *testing.T, s *Store, bucket *s3store.Store, f testFolder) {
	location := save(t, s, Destination{Location: f.location}, demo, 1)
	editDownloads(bucket, func(body []byte) []byte { return body[:min(len(body), 100)] })
	assert.Equal(t, dayOf(t, s, location, demo), 1)

	editDownloads(bucket, func([]byte) []byte { return nil })
	assert.ErrorContains(t, refusal(t, s, location, demo), "reading "+location)
}

func aLongListingIsReadToItsEnd(t *testing.T, s *Store, bucket *s3store.Store, f testFolder) {
	for day := 1; day <= 3; day++ {
		save(t, s, Destination{Location: f.location}, demo, day)
	}
	bucket.Behave(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Has("list-type") {
			r.URL.RawQuery += "&max-keys=1"
		}
		next.ServeHTTP(w, r)
	})
	assert.Equal(t, dayOf(t, s, f.location, demo), 3)
}

func theStatesSettingsServeOnlyItsBucket(t *testing.T, s *Store, bucket *s3store.Store, f testFolder) {
	var elsewhere atomic.Int32
	empty := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		elsewhere.Add(1)
		s3store.Refuse(w, r, http.StatusNotFound, "NoSuchBucket")
	}))
	defer empty.Close()
	s.StateBucket = &config.S3{Bucket: "states", Endpoint: empty.URL}
	save(t, s, Destination{Location: f.location}, demo, 1)

	t.Setenv("AWS_ENDPOINT_URL_S3", empty.URL)
	s.StateBucket = &config.S3{Bucket: s3store.Bucket, Endpoint: bucket.URL}
	assert.Equal(t, dayOf(t, s, f.location, demo), 1)
	assert.Equal(t, elsewhere.Load(), int32(0))

	s.StateBucket = nil
	assert.ErrorContains(t, refusal(t, s, f.location, demo), "correct its name in the URL or AWS_ENDPOINT_URL_S3")
}

func noMetadataServiceIsAskedUnbidden(t *testing.T, s *Store, _ *s3store.Store, f testFolder) {
	var asked atomic.Int32
	standIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		w.WriteHeader(http.StatusNotFound)
	}))
	defer standIn.Close()
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", standIn.URL)
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"} {
		t.Setenv(name, "")
	}
	assert.ErrorContains(t, refusal(t, s, f.location, demo), "configuration files have none\nnext: set AWS_ACCESS_KEY_ID")
	assert.Equal(t, asked.Load(), int32(0))

	t.Setenv("AWS_EC2_METADATA_DISABLED", "false")
	assert.ErrorContains(t, refusal(t, s, f.location, demo), "no usable credentials")
	assert.Assert(t, asked.Load() > 0)
}
