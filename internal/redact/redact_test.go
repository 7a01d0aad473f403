package redact

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

const (
	begin = "-----BEGIN EC PRIVATE KEY-----"
	body  = "CANARYaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa+/aaaaaaaaaaaaaaaaaaaa"
	end   = "-----END EC PRIVATE KEY-----"
	key   = begin + "\n" + body + "\nCANARY==\n" + end
)

func secrets() map[string]string {
	cases := map[string]string{
		"get https://user:CANARY@host/a: 404":           "get https://[redacted]@host/a: 404",
		"https://CANARY@host/a@b":                       "https://[redacted]@host/a@b",
		"ssh://git:CANARY@host":                         "ssh://[redacted]@host",
		"http://a@b.test:CANARY@[fd00::1]:80":           "http://[redacted]@[fd00::1]:80",
		"oci://u:CANARY@host/app@sha256:ab":             "oci://[redacted]@host/app@sha256:ab",
		"a=http://h:80,b=http://:CANARY@h":              "a=http://h:80,b=http://[redacted]@h",
		`parse "https://u:a CANARY@host": bad, ask a@b`: `parse "https://[redacted]@host": bad, ask a@b`,

		"a\n" + key + "\nb": "a\n" + keyMask + "\nb",
		"+" + strings.ReplaceAll(key, "\n", "\n+") + "\n b":          "+" + keyMask + "\n b",
		"key=" + strings.ReplaceAll(key, "\n", `\n`) + " b":          "key=" + keyMask + " b",
		begin + "\n" + body + "\nCANARY":                             keyMask,
		begin + "\r\n" + body + "\r\nnext: look":                     keyMask + "\r\nnext: look",
		`k="` + begin + `\n` + body + `\nCANARY" b`:                  `k="` + keyMask + `" b`,
		begin + "\nProc-Type: 4,ENCRYPTED\n\n" + body:                keyMask,
		"etcd[1]: " + begin + "\netcd[1]: " + body + "\netcd[1]: ok": "etcd[1]: " + keyMask + "\netcd[1]: ok",
		" " + begin + "\n-" + body + "\n+" + body + "\n@@ -9 +9 @@":  " " + keyMask + "\n@@ -9 +9 @@",
		"@@ -5 +5 @@\n-" + body + "\n+CANARY==\n " + end:             "@@ -5 +5 @@\n-" + keyMask,
		"id AGE-SECRET-KEY-1CANARYQQQQQQQQ.":                         "id " + keyMask + ".",
		"id AGE-SECRET-KEY-PQ-1CANARYQQQQQQQQ.":                      "id " + keyMask + ".",
	}
	for _, odd := range `!"#$%&'()*+,/:;<=>?@[\]^{|}~é` {
		cases["https://u:CANARY"+string(odd)+"CANARY@host/a"] = "https://[redacted]@host/a"
	}
	return cases
}

func TestSecretsAreRemoved(t *testing.T) {
	for text, want := range secrets() {
		assert.Equal(t, Text(text), want)
		assert.Equal(t, Text(want), want)
	}
}

func TestOtherTextIsLeftAlone(t *testing.T) {
	for _, text := range []string{
		"", "user@host", "ssh://git@host/repo", "git+ssh://git@host:22/repo", "git@host:org/repo", "ssh://git@host:22",
		"https://host/@scope/name", "https://host:8443/a?mail=a@b", "https://[fd00::10]:6443/a@b",
		"oci://host:5000/app@sha256:ab", "https://host:443 refused root@cp-1", `"https://host: denied for a@b"`,
		`{"url":"https://host","user":"a:b@c\u003c"}`, "image-secret-key-1", "age1qqqqqqqqqqqqqqqq",
		"-----BEGIN CERTIFICATE-----\n" + body + "\n-----END CERTIFICATE-----",
	} {
		assert.Equal(t, Text(text), text)
	}
}

func TestWriterKeepsJSONValid(t *testing.T) {
	for text, want := range secrets() {
		line, err := json.Marshal([]string{text, "a@b", end})
		assert.NilError(t, err)
		var out strings.Builder
		n, err := Writer(&out).Write(append(line, line...))
		assert.NilError(t, err)
		assert.Equal(t, n, 2*len(line))
		dec := json.NewDecoder(strings.NewReader(out.String()))
		for range 2 {
			var got []string
			assert.NilError(t, dec.Decode(&got))
			assert.DeepEqual(t, got, []string{want, "a@b", end})
		}
	}
}

func TestWriterReportsFailure(t *testing.T) {
	r, w := io.Pipe()
	assert.NilError(t, r.Close())
	_, err := Writer(w).Write([]byte("a"))
	assert.ErrorIs(t, err, io.ErrClosedPipe)
}
