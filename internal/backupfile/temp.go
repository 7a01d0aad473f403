package backupfile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"slipway/internal/fail"
)

// tempFile returns a file that fill has written. It has no name, so it ends with the program, even a killed one.
func tempFile(fill func(io.Writer) error) (*os.File, error) {
	temp, err := createTemp()
	if err != nil {
		return nil, noRoom(err)
	}
	err = fill(temp)
	if err == nil {
		return temp, nil
	}
	_ = temp.Close()
	if onFile, ok := errors.AsType[*fs.PathError](err); ok && onFile.Path == temp.Name() {
		return nil, noRoom(err)
	}
	return nil, err
}

func createTemp() (*os.File, error) {
	name := "slipway-snapshot-" + rand.Text()
	// Many Linux systems keep /tmp in memory, and none keeps /var/tmp there.
	if runtime.GOOS == "linux" && os.Getenv("TMPDIR") == "" {
		if temp, err := createUnnamed(filepath.Join("/var/tmp", name)); err == nil {
			return temp, nil
		}
	}
	return createUnnamed(filepath.Join(os.TempDir(), name))
}

func noRoom(err error) error {
	variable := "TMPDIR"
	if runtime.GOOS == "windows" {
		variable = "TMP"
	}
	return fail.Failed.Errorf("writing a temporary file: %w", err).Then("set %s to a folder that has room for twice etcd's data", variable)
}

func copying(from io.Reader) func(io.Writer) error {
	return func(to io.Writer) error {
		_, err := io.Copy(to, from)
		return err
	}
}
