// Package s3store gives tests a bucket in moto, behind a front that can act like other stores, or fail.
package s3store

import (
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/test/moto"
)

// The bucket, and credentials that are easy to search output for.
const (
	Bucket = "clusters"
	KeyID  = "AKIACANARYKEYID"
	Secret = "canary-secret-key"
	Token  = "canary-session-token"
)

// Env gives the SDK those credentials, and keeps it from this computer's own settings.
func Env() map[string]string {
	return map[string]string{
		"AWS_ACCESS_KEY_ID": KeyID, "AWS_SECRET_ACCESS_KEY": Secret, "AWS_SESSION_TOKEN": Token, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_PROFILE": "", "AWS_REGION": "", "AWS_MAX_ATTEMPTS": "2",
	}
}

// Quirk answers a request in the store's place. It may hand the request, changed or not, to next.
type Quirk func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Store is a running store with an empty Bucket.
type Store struct {
	URL string

	moto  http.Handler
	mu    sync.Mutex
	quirk Quirk
	log   []string
}

// Start runs a store until the test ends.
func Start(t testing.TB) *Store {
	t.Helper()
	target, err := url.Parse(moto.Start(t))
	assert.NilError(t, err)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	// moto checks a condition and then writes, with no lock between its threads. S3 does both at once.
	var turn sync.Mutex
	s := &Store{moto: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		turn.Lock()
		defer turn.Unlock()
		proxy.ServeHTTP(w, r)
	})}
	front := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(front.Close)
	s.URL = front.URL
	s.Do(t, http.MethodPut, "", "")
	return s
}

func (s *Store) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	quirk := s.quirk
	s.log = append(s.log, r.Method+" "+r.URL.Path)
	s.mu.Unlock()
	if quirk == nil {
		s.moto.ServeHTTP(w, r)
		return
	}
	quirk(w, r, s.moto)
}

// Behave puts a quirk in front of every later request, or with nil ends it.
func (s *Store) Behave(quirk Quirk) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quirk = quirk
}

// Requests returns "METHOD /path" for each request since the last call.
func (s *Store) Requests() (log []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	log, s.log = s.log, nil
	return log
}

// Do makes a request that must succeed, past any quirk and the log.
func (s *Store) Do(t testing.TB, method, key, body string) string {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), method, strings.TrimSuffix("/"+Bucket+"/"+key, "/"), strings.NewReader(body))
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+KeyID+"/20260101/us-east-1/s3/aws4_request, SignedHeaders=host, Signature=0")
	reply := httptest.NewRecorder()
	s.moto.ServeHTTP(reply, request)
	assert.Assert(t, reply.Code < http.StatusMultipleChoices, "%s %s: %d %s", method, key, reply.Code, reply.Body)
	return reply.Body.String()
}

// Keys lists the bucket, with a space between keys.
func (s *Store) Keys(t testing.TB) string {
	t.Helper()
	var listing struct {
		Keys []string `xml:"Contents>Key"`
	}
	assert.NilError(t, xml.Unmarshal([]byte(s.Do(t, http.MethodGet, "", "")), &listing))
	return strings.Join(listing.Keys, " ")
}

// Refuse answers with an S3 error. Like a careless store's, its message quotes the request's credentials.
func Refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>", code)
	_ = xml.EscapeText(w, []byte(r.Header.Get("Authorization")+" "+r.Header.Get("X-Amz-Security-Token")))
	_, _ = io.WriteString(w, "</Message></Error>")
}
