package state

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"time"
)

// holderPath is apart from the lock file, which Windows lets nobody else read while it is locked.
func holderPath(dir string) string { return filepath.Join(dir, "lock.holder") }

func writeHolder(dir string) error {
	name := fmt.Sprintf("user %d", os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, err := os.Hostname()
	if err != nil {
		host = "an unknown host"
	}
	holder := fmt.Appendf(nil, "%s on %s (pid %d) since %s", name, host, os.Getpid(), time.Now().Format(time.RFC3339))
	return os.WriteFile(holderPath(dir), holder, 0o600)
}

func describeHolder(dir string) string {
	holder, err := os.ReadFile(holderPath(dir))
	if err != nil || len(holder) == 0 {
		return "another run"
	}
	return string(holder)
}
