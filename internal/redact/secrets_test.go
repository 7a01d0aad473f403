package redact

import (
	b64 "encoding/base64"
	"net/url"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"pgregory.net/rapid"
)

func TestAKnownSecretIsHiddenInBase64AtAnyOffset(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[!-~]{6,30}`).Draw(t, "secret")
		before, after := rapid.StringMatching(`[a-z:]{0,7}`).Draw(t, "before"), rapid.StringMatching(`[a-z\n]{0,3}`).Draw(t, "after")
		encoding := rapid.SampledFrom([]*b64.Encoding{b64.StdEncoding, b64.URLEncoding}).Draw(t, "encoding")
		hidden := NewSecrets([]string{secret}).Hide(encoding.EncodeToString([]byte(before + secret + after)))
		assert.Assert(t, cmp.Contains(hidden, mask))
		// What is left has room for the neighbours and their padding, and no more.
		left := len(strings.TrimRight(strings.ReplaceAll(hidden, mask, ""), "="))
		assert.Assert(t, left <= (len(before)*8+5)/6+(len(after)*8+5)/6+1, hidden)
	})
}

func TestKnownSecretsAreHiddenAndOrdinaryTextIsNot(t *testing.T) {
	const password = `p@ss w/"rd`
	secrets := NewSecrets([]string{password + "\n", "abc", "", "kind: Config\nthe passphrase is long\n31ada4fd-adec-460c,ana,1\n"})
	for given, want := range map[string]string{
		"bad " + password:                        "bad [redacted]",
		`bad "p@ss w/\"rd"`:                      `bad "[redacted]"`,
		"?p=" + url.QueryEscape(password):        "?p=[redacted]",
		url.UserPassword("u", password).String(): "u:[redacted]",
		"line 2: the passphrase is long":         "line 2: [redacted]",
		"unknown token 31ada4fd-adec-460c":       "unknown token [redacted]",
		"abc, kind: Config":                      "abc, kind: Config",
	} {
		assert.Check(t, cmp.Equal(secrets.Hide(given), want))
	}
}

func TestALogLosesWhatItNamesAsACredential(t *testing.T) {
	for _, line := range []string{
		`config="{\"username\":\"\",\"auth\":\"dTpodW50ZXIy\"}"`, `{Username:u Password:hunter2 Auth:}`, `level=info password=hunter2`,
		`| auth = "dTpodW50ZXIy"`, `Authorization: Bearer hunter2`,
	} {
		assert.Check(t, cmp.Contains(Log(line), mask))
		assert.Check(t, !strings.Contains(Log(line), "hunter2") && !strings.Contains(Log(line), "dTpod"), Log(line))
	}
	for _, line := range []string{`--client-cert-auth="false"`, `secret="kube-system/login"`, `failed to fetch token: connection refused`} {
		assert.Check(t, cmp.Equal(Log(line), line))
	}
}
