package ui

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"slipway/internal/redact"
)

// style is an SGR parameter. Only the basic colours are used, so that the user's theme picks the shades.
type style string

const (
	unstyled style = ""
	bold     style = "1"
	faint    style = "2"
	red      style = "31"
	green    style = "32"
	yellow   style = "33"
	cyan     style = "36"
)

func (t *Terminal) paint(s style, text string) string {
	if !t.colour || s == unstyled || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + ansi.ResetStyle
}

// clean makes foreign text safe to show: no secrets, and nothing that a terminal would obey.
// Controls are spelled as JSON spells them, so that JSON stays valid.
func clean(s string) string {
	var b strings.Builder
	for _, r := range redact.Text(strings.ReplaceAll(s, "\r\n", "\n")) {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// cleanLine is clean for text that must keep to its line and its column.
func cleanLine(s string) string { return strings.Join(strings.Fields(clean(s)), " ") }

func pad(s string, width int) string {
	return s + strings.Repeat(" ", max(0, width-ansi.StringWidth(s)))
}

// Count puts the noun in the plural, unless n is 1.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func duration(d time.Duration) string {
	if d = d.Round(100 * time.Millisecond); d < time.Minute {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return fmt.Sprintf("%dm%02ds", int(d.Minutes()), int(d.Seconds())%60)
}
