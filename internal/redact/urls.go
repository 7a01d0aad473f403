package redact

import (
	"regexp"
	"strings"
)

// URLs are not parsed, because the ones that end up in errors are those that do not parse.
var (
	scheme   = regexp.MustCompile(`[A-Za-z][A-Za-z0-9+.-]*://`)
	hostPort = regexp.MustCompile(`^[^:]*:\d{1,5}[/?,"'\\\s]`)
	userPass = regexp.MustCompile(`^[^\s/:?#"\[]*:\S`)
	userOnly = regexp.MustCompile(`^[^\s/:?#"',\[]+@`)
	inQuotes = regexp.MustCompile(`^(?:[^"\\\n]|\\.)*"`)
)

func urls(s string) string {
	if !strings.Contains(s, "@") {
		return s
	}
	var out strings.Builder
	copied := 0
	found := scheme.FindAllStringIndex(s, -1)
	for i, at := range found {
		end := len(s)
		if i+1 < len(found) {
			end = found[i+1][0]
		}
		quoted := strings.HasSuffix(s[:at[0]], `"`)
		if n := credentials(s[at[0]:at[1]], s[at[1]:end], quoted); n > 0 {
			out.WriteString(s[copied:at[1]] + mask)
			copied = at[1] + n
		}
	}
	return out.String() + s[copied:]
}

// credentials returns the length of the secret that rest starts with, if it starts with one.
func credentials(scheme, rest string, quoted bool) int {
	if userPass.MatchString(rest) && !hostPort.MatchString(rest) {
		word := rest
		if i := strings.IndexAny(rest, " \t\r\n"); i >= 0 {
			word = rest[:i]
		}
		// Only quotes can show that a password goes on after a space.
		if quoted && !strings.Contains(word, "@") {
			word = inQuotes.FindString(rest)
		}
		// A password may hold any character, so it runs to the last @ that is not an image digest's.
		word, _, _ = strings.Cut(word, "@sha256:")
		if n := strings.LastIndexByte(word, '@'); n > strings.IndexByte(word, ':') {
			return n
		}
	}
	// A lone name is a login for SSH, and usually a token anywhere else.
	if strings.Contains(strings.ToLower(scheme), "ssh") {
		return 0
	}
	return len(userOnly.FindString(rest)) - len("@")
}
