package redact

import (
	"regexp"
	"strings"
)

const (
	keyMask = "[redacted private key]"

	pemLabel = `[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----`
	pemBegin = `-----BEGIN ` + pemLabel
	pemEnd   = `-----END ` + pemLabel
	base64   = `[A-Za-z0-9+/=]`
	// newline is a real line break, or one that has been escaped any number of times.
	newline = `(?:\r?\n|(?:\\+r)?\\+n)`
	// margin is indentation, or the first column of a diff.
	margin = `[ \t+-]*`
	// pemLine is more of a key: a header, base64, or a full line of it behind a log's prefix.
	pemLine = `(?:` + newline + `|[ \t+-])*(?:(?:Proc-Type|DEK-Info): [\w,-]+|` + base64 + `{16,})|\r?\n[^\n]*` + base64 + `{60,}`
)

var (
	wholeKey = regexp.MustCompile(pemBegin + `(?s:.*?)` + pemEnd)
	// Truncated output and the edge of a diff's context each leave part of a key.
	keyHead = regexp.MustCompile(`(?m)` + pemBegin + `(?:` + pemLine + `)*(?:` + newline + margin + base64 + `+(\r?$|\\*"|\.\.\.))?`)
	keyTail = regexp.MustCompile(`(?:` + base64 + `+` + newline + margin + `)+` + pemEnd)
	ageKey  = regexp.MustCompile(`(?i)AGE-(?:SECRET-KEY|PLUGIN)-(?:[A-Z0-9]+-)*1[A-Z0-9]{8,}`)
)

func keys(s string) string {
	if strings.Contains(s, "PRIVATE KEY") {
		s = wholeKey.ReplaceAllString(s, keyMask)
		s = keyHead.ReplaceAllString(s, keyMask+"${1}")
		s = keyTail.ReplaceAllString(s, keyMask)
	}
	return ageKey.ReplaceAllString(s, keyMask)
}
