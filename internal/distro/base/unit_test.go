package base_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"slipway/internal/distro/base"
)

var (
	systemdWord = regexp.MustCompile(`^ *("(?:[^"\\]|\\.)*"|[^ \t"'\\]+)(?: |$)`)
	expansion   = regexp.MustCompile(`%.?|\$.?`)
)

// readCommandLine follows systemd.syntax(7) and systemd.service(5), and fails where systemd would expand or split.
func readCommandLine(t *rapid.T, text string) (words []string) {
	text = strings.ReplaceAll(text, "\\\n", " ")
	assert.Assert(t, !strings.ContainsAny(text, "\r\n"), "the setting ends early")
	for text != "" {
		match := systemdWord.FindStringSubmatch(text)
		assert.Assert(t, match != nil && match[1] != ";", "no single word starts %q", text)
		word := match[1]
		text = text[len(match[0]):]
		if word[0] == '"' {
			var err error
			word, err = strconv.Unquote(word)
			assert.NilError(t, err)
		}
		words = append(words, expansion.ReplaceAllStringFunc(word, func(found string) string {
			assert.Assert(t, found == "%%" || found == "$$", "systemd expands %q", found)
			return found[1:]
		}))
	}
	return words
}

func TestSystemdReadsExecBackWordForWord(t *testing.T) {
	word := rapid.OneOf(rapid.String(), rapid.StringMatching(`(--)?[-an;#%${}"'\\ \t\n\r=]*`)).
		Filter(func(word string) bool { return !strings.Contains(word, "\x00") })
	rapid.Check(t, func(t *rapid.T) {
		argv := append([]string{"/bin/program"}, rapid.SliceOf(word).Draw(t, "words")...)
		assert.DeepEqual(t, readCommandLine(t, base.Exec("", argv...)), argv)
	})
}
