// Package redact removes recognisable secrets from text. It is the last line of defence at an output,
// not a licence to put secrets in messages, and it would rather hide too much than too little.
package redact

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
)

const mask = "[redacted]"

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// Text removes URL credentials, PEM private keys and age secret keys. Valid JSON stays valid.
func Text(s string) string {
	if !isJSON(s) {
		return plain(s)
	}
	// One string at a time, so that no match can swallow the punctuation between two.
	return jsonString.ReplaceAllStringFunc(s, func(literal string) string {
		var value string
		if json.Unmarshal([]byte(literal), &value) != nil {
			return plain(literal)
		}
		clean := Text(value)
		if clean == value {
			return literal
		}
		var out bytes.Buffer
		enc := json.NewEncoder(&out)
		enc.SetEscapeHTML(false)
		_ = enc.Encode(clean) // A string always encodes.
		return strings.TrimSuffix(out.String(), "\n")
	})
}

func plain(s string) string { return urls(keys(s)) }

// isJSON also accepts several values in a row, as in a log.
func isJSON(s string) bool {
	if s = strings.TrimSpace(s); s == "" || !strings.Contains(`{["`, s[:1]) {
		return false
	}
	for dec := json.NewDecoder(strings.NewReader(s)); ; {
		if err := dec.Decode(new(json.RawMessage)); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// Writer applies Text to each Write. A secret that is split over two is missed, so write whole messages.
func Writer(w io.Writer) io.Writer { return writer{w} }

type writer struct{ to io.Writer }

func (w writer) Write(p []byte) (int, error) {
	if _, err := io.WriteString(w.to, Text(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}
