package redact

import (
	"cmp"
	b64 "encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A shorter value, or line of one, is too likely to be ordinary text as well.
const (
	shortestValue = 6
	shortestLine  = 16
)

// longWord matches what may be a key or a token within a longer value, such as a file.
var longWord = regexp.MustCompile(`[A-Za-z0-9+/_-]{12,}`)

// Secrets hides values that are known to be secret, wherever a text repeats them. A nil one hides nothing.
type Secrets struct{ replacer *strings.Replacer }

// NewSecrets returns a Secrets that hides every form of every part of the values.
func NewSecrets(values []string) *Secrets {
	var forms []string
	for _, value := range values {
		for _, part := range Parts(value) {
			forms = append(forms, Forms(part)...)
		}
	}
	// Of two that start at the same place, the replacer takes the first.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	var pairs []string
	for _, form := range slices.Compact(forms) {
		pairs = append(pairs, form, mask)
	}
	return &Secrets{strings.NewReplacer(pairs...)}
}

// Hide returns the text without the secrets.
func (s *Secrets) Hide(text string) string {
	if s == nil {
		return text
	}
	return s.replacer.Replace(text)
}

// Parts returns the pieces of a value that a program may quote: all of it, each long line, and each long word with a digit.
func Parts(value string) []string {
	value = strings.TrimSpace(value)
	if len(value) < shortestValue {
		return nil
	}
	parts := []string{value}
	for line := range strings.Lines(value) {
		// The first and last lines of a PEM block are how Text recognises a key that it was not told of.
		if line = strings.TrimSpace(line); len(line) >= shortestLine && !strings.HasPrefix(line, "-----") {
			parts = append(parts, line)
		}
	}
	for _, word := range longWord.FindAllString(value, -1) {
		if strings.ContainsAny(word, "0123456789") && !strings.HasPrefix(word, "/") {
			parts = append(parts, word)
		}
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}

// Forms returns the ways in which programs write a secret: as it is, quoted, escaped for a URL, and in base64.
func Forms(secret string) []string {
	quoted := strconv.Quote(secret)
	inJSON, _ := json.Marshal(secret) // a string always encodes
	forms := []string{
		secret,
		quoted[1 : len(quoted)-1],
		string(inJSON[1 : len(inJSON)-1]),
		strings.ReplaceAll(secret, "'", "''"),
		url.QueryEscape(secret),
		url.PathEscape(secret),
		url.User(secret).String(),
		b64.StdEncoding.EncodeToString([]byte(secret)),
	}
	if len(secret) >= shortestValue {
		forms = append(forms, withinBase64(b64.RawStdEncoding, secret)...)
		forms = append(forms, withinBase64(b64.RawURLEncoding, secret)...)
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

// withinBase64 returns what the secret becomes as a part of a longer text, such as "user:password".
// That depends on its offset modulo 3. The characters at each end, which its neighbours share, are left out.
func withinBase64(encoding *b64.Encoding, secret string) []string {
	const bitsPerByte, bitsPerCharacter = 8, 6
	var forms []string
	for offset := range 3 {
		encoded := encoding.EncodeToString(append(make([]byte, offset), secret...))
		first := (offset*bitsPerByte + bitsPerCharacter - 1) / bitsPerCharacter
		end := (offset + len(secret)) * bitsPerByte / bitsPerCharacter
		forms = append(forms, encoded[first:end])
	}
	return forms
}
