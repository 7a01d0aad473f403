package node

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"testing"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"slipway/internal/artifact"
)

func TestParserReadsAnyFileAmidChatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		path := rapid.StringMatching(`/[^\n]+`).Draw(t, "path")
		want := fileState{"abc", fs.FileMode(rapid.IntRange(0, 0o7777).Draw(t, "mode")), rapid.IntMin(0).Draw(t, "owner"), rapid.String().Draw(t, "content")}
		seen, err := parseObserved(fmt.Sprintf("%s\nmode %o:%d %s\ndigest abc %[4]s\ncontent =%s %[4]s\n",
			rapid.StringMatching(`[A-Z].*`).Draw(t, "chatter"), uint32(want.mode), want.owner, path, base64.StdEncoding.EncodeToString([]byte(want.content))))
		assert.NilError(t, err)
		assert.Equal(t, len(seen.files), 1)
		assert.Equal(t, seen.files[path], want)
	})
}

func TestImagesAreImportedUnlessSeenOrKnownGenuine(t *testing.T) {
	s := Service{Name: "images", Images: []artifact.Ref{{Name: artifact.PauseImage, Version: "3.10"}}}
	stamp, listed := "revision images "+s.Revision()+"\n", "images - -\nimage - "+s.Images[0].Image()+"\n"
	const older = "revision images older\n"
	for out, imports := range map[string]int{"": 1, listed: 1, stamp: 0, stamp + listed: 0, stamp + "images - -\n": 1, older: 1, older + listed: 0} {
		seen, err := parseObserved(out)
		assert.NilError(t, err)
		assert.Equal(t, len(Compare([]Service{s}, seen, nil)[0].Images), imports, out)
	}
}

func TestFileOfAnotherOwnerIsTakenBack(t *testing.T) {
	file := Text("/etc/web.conf", "port 80\n")
	seen, err := parseObserved("mode 644:1000 /etc/web.conf\ndigest " + file.digest() + " /etc/web.conf\n")
	assert.NilError(t, err)
	assert.Equal(t, Compare([]Service{{Files: []File{file}}}, seen, nil)[0].Changes[0].Detail, "owned by user 1000, should be root")
}
