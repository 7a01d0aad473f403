package artifact

import (
	"net/http"
	"net/url"
	"strings"

	"slipway/internal/fail"
)

// mirror sends a request for https://HOST/PATH to MIRROR/HOST/PATH.
// Its credentials travel only as a header, so no URL in an error can hold them.
type mirror struct {
	base *url.URL
	user *url.Userinfo
	next http.RoundTripper
}

func newMirror(raw string, next http.RoundTripper) (*mirror, error) {
	base, err := url.Parse(raw)
	if err != nil || !isPlain(base) {
		// Neither raw nor err is shown: both may hold a password.
		return nil, fail.Invalid.Errorf("the artifact mirror is not a plain http or https URL").
			Then("write it as https://[USER:PASSWORD@]HOST[/PATH], with special characters percent-encoded")
	}
	m := &mirror{base: base, user: base.User, next: next}
	base.User = nil
	if base.Path == "" {
		base.Path = "/"
	}
	return m, nil
}

// isPlain also rejects what an unescaped /, ? or # in a password parses as, which would put it in messages.
func isPlain(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" &&
		!strings.Contains(u.Path, "@") && u.RawQuery == "" && u.Fragment == ""
}

func (m *mirror) locate(official *url.URL) *url.URL {
	mirrored := m.base.JoinPath(official.Host, official.EscapedPath())
	mirrored.RawQuery = official.RawQuery
	return mirrored
}

func (m *mirror) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	// A redirect comes from the mirror, so it is followed as it stands.
	if req.Response == nil && req.URL.Host != m.base.Host {
		req.URL = m.locate(req.URL)
		req.Host = ""
	}
	if m.user != nil && req.URL.Scheme == m.base.Scheme && req.URL.Host == m.base.Host && req.Header.Get("Authorization") == "" {
		password, _ := m.user.Password()
		req.SetBasicAuth(m.user.Username(), password)
	}
	resp, err := m.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	// The client would resolve a relative redirect against the official URL, and leave the mirror.
	if location := resp.Header.Get("Location"); location != "" {
		if absolute, err := req.URL.Parse(location); err == nil {
			resp.Header.Set("Location", absolute.String())
		}
	}
	return resp, nil
}
