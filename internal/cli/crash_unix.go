//go:build unix

package cli

import "syscall"

// forbidCoreDump keeps an abort from writing the cluster's keys to disk. A child process can raise the limit again.
func forbidCoreDump() {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_CORE, &limit) == nil {
		limit.Cur = 0
		// Lowering a limit needs no privilege.
		_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &limit)
	}
}
