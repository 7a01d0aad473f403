package backupfile

import (
	"os"

	"golang.org/x/sys/windows"
)

// createUnnamed has Windows delete the file when it is closed, since an open one cannot lose its name there.
func createUnnamed(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}
