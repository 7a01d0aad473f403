package node

import (
	"context"
	"io"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestAJournalInAnErrorHasNoLoginAndNoHalfOfAWord(t *testing.T) {
	start, end := strings.Repeat("a", journalLineLength/2-5), strings.Repeat("z", journalLineLength/2-5)
	log := "level=error password=hunter2\n" + start + " first-secret second-secret " + end + "\n"
	err := withLog(t.Context(), "web", io.EOF, func(context.Context) (string, error) { return log, nil })
	assert.Error(t, err, "EOF\nthe journal of web ends:\n  | level=error password=[redacted]\n  | "+start+" ... "+end)
}
