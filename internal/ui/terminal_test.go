package ui

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/golden"
)

func TestWriteRedactsAndDisarms(t *testing.T) {
	const text = "\x1b]0;title\a\u009b\u202e\xff\tcafé\r\nhttps://u:CANARY@host\rContinue? "
	var out strings.Builder
	n, err := NewTerminal(&out).Write([]byte(text))
	assert.NilError(t, err)
	assert.Equal(t, n, len(text))
	assert.Equal(t, out.String(), `\u001b]0;title\u0007\u009b\u202e`+"\ufffd\tcafé\n"+`https://[redacted]@host\u000dContinue? `)
}

func TestFilesAreNotTerminals(t *testing.T) {
	f, err := os.Create(filepath.Join(t.TempDir(), "log"))
	assert.NilError(t, err)
	term := NewTerminal(f)
	assert.Check(t, !term.Interactive() && !term.colour)
	assert.NilError(t, f.Close())
}

func TestTable(t *testing.T) {
	var out strings.Builder
	NewTerminal(&out).Table([]string{"NODE", "STATUS", "NOTE"}, [][]string{
		{"cp-1", "Ready", ""},
		{"worker-10", "Not\tReady", "pulling\nhttps://u:CANARY@host"},
	})
	golden.Assert(t, out.String(), "table.golden")
}
