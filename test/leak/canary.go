// Package leak makes secrets for tests to plant, and finds them again in any encoding.
// It decodes what it searches, and shares nothing with the code that hides secrets.
package leak

import (
	"crypto/sha256"
	"encoding/base64"
	"regexp"
	"strings"
)

// Canary is a secret of two halves, with characters between them that URLs, YAML and JSON escape.
// A half is only eight letters, so that nothing hides it for looking like a key.
type Canary struct {
	// Name says where it was planted.
	Name string

	head, tail string
}

// NewCanary returns the same Canary for the same name.
func NewCanary(name string) Canary {
	digest := sha256.Sum256([]byte(name))
	letters := make([]byte, 16)
	for i := range letters {
		letters[i] = 'a' + digest[i]%26
	}
	return Canary{Name: name, head: string(letters[:8]), tail: string(letters[8:])}
}

// Value is the secret.
func (c Canary) Value() string { return c.head + "/+?&:~" + c.tail }

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/_-]{11,}`)

// Find returns the names of the canaries of which the text holds a half: in clear, escaped, or in base64 at any offset.
func Find(text string, canaries []Canary) (found []string) {
	var all strings.Builder
	all.WriteString(text)
	fromURLAlphabet := strings.NewReplacer("-", "+", "_", "/")
	for _, run := range base64Run.FindAllString(text, -1) {
		run = fromURLAlphabet.Replace(run)
		for skipped := range 4 {
			// What comes before a bad last character is still decoded.
			decoded, _ := base64.RawStdEncoding.DecodeString(run[skipped:])
			all.Write(decoded)
		}
	}
	for _, c := range canaries {
		if strings.Contains(all.String(), c.head) || strings.Contains(all.String(), c.tail) {
			found = append(found, c.Name)
		}
	}
	return found
}
