package ui

import (
	"strings"
	"text/tabwriter"
)

// Table prints rows in aligned columns, under the header if there is one.
func (t *Terminal) Table(header []string, rows [][]string) {
	if len(header) > 0 {
		rows = append([][]string{header}, rows...)
	}
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		var line []byte
		for _, cell := range row {
			line = append(line, cleanLine(cell)+"\t"...)
		}
		_, _ = w.Write(append(line, '\n')) // A strings.Builder cannot fail.
	}
	_ = w.Flush()

	// Styled only now, because tabwriter would count escape sequences as text.
	var out strings.Builder
	for line := range strings.Lines(aligned.String()) {
		line = strings.TrimRight(line, " \n")
		if out.Len() == 0 && len(header) > 0 {
			line = t.paint(bold, line)
		}
		out.WriteString(line + "\n")
	}
	t.print(out.String())
}
