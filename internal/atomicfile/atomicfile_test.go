package atomicfile_test

import (
	"io/fs"
	"os"
	"testing"

	"gotest.tools/v3/assert"
	tfs "gotest.tools/v3/fs"

	"slipway/internal/atomicfile"
)

func TestWriteReplacesContentAndMode(t *testing.T) {
	dir := tfs.NewDir(t, "", tfs.WithFile("f", "old and longer", tfs.WithMode(0o644)))
	assert.NilError(t, atomicfile.Write(dir.Join("f"), []byte("new")))
	assert.Assert(t, tfs.Equal(dir.Path(), tfs.Expected(t, tfs.WithFile("f", "new", tfs.WithMode(0o600)))))
}

func TestWriteFollowsLinksAsTheSystemDoes(t *testing.T) {
	dir := tfs.NewDir(t, "", tfs.WithDir("dotfiles", tfs.WithDir("kube")))
	assert.NilError(t, os.Symlink("dotfiles/kube", dir.Join("kube")))
	assert.NilError(t, os.Symlink("../not-yet", dir.Join("dotfiles/kube/config")))
	assert.NilError(t, atomicfile.Write(dir.Join("kube/config"), []byte("new")))
	data, err := os.ReadFile(dir.Join("dotfiles/not-yet"))
	assert.NilError(t, err)
	assert.Equal(t, string(data), "new")
}

func TestWriteRefusesLoopsAndFolders(t *testing.T) {
	dir := tfs.NewDir(t, "", tfs.WithDir("folder"))
	assert.NilError(t, os.Symlink("loop", dir.Join("loop")))
	assert.ErrorContains(t, atomicfile.Write(dir.Join("loop"), nil), "too many symbolic links")
	assert.ErrorContains(t, atomicfile.Write(dir.Join("folder"), nil), "not a regular file")
}

func TestCreateNeverOverwrites(t *testing.T) {
	dir := tfs.NewDir(t, "")
	t.Chdir(dir.Path())
	assert.NilError(t, atomicfile.Create("f", []byte("first")))
	assert.ErrorIs(t, atomicfile.Create("f", []byte("second")), fs.ErrExist)
	assert.Assert(t, tfs.Equal(dir.Path(), tfs.Expected(t, tfs.WithFile("f", "first", tfs.WithMode(0o600)))))
}

func TestSweepRemovesOnlyThatFilesLeftovers(t *testing.T) {
	kept := tfs.WithFiles(map[string]string{"f": "", "f.tmp": "", ".g.slipway-tmp-1": ""})
	dir := tfs.NewDir(t, "", kept, tfs.WithFile(".f.slipway-tmp-1", ""))
	assert.NilError(t, atomicfile.Sweep(dir.Join("f")))
	assert.Assert(t, tfs.Equal(dir.Path(), tfs.Expected(t, kept)))
}
