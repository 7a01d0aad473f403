//go:build !windows

package backupfile

import "os"

func createUnnamed(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_ = os.Remove(path)
	}
	return file, err
}
