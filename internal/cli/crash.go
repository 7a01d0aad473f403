package cli

import "runtime/debug"

// abortOnCrash makes the Go runtime end the program with SIGABRT, where it would exit with 2, which means "changes pending".
// This is for what nothing can recover from: a fatal error of the runtime, or a panic in a library's own goroutine.
func abortOnCrash() {
	forbidCoreDump()
	debug.SetTraceback("crash")
}
