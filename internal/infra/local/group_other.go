//go:build !windows

package local

import "syscall"

// ownProcessGroup keeps the terminal's Ctrl-C from reaching a child.
func ownProcessGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
