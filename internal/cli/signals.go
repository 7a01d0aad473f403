package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// stopSignals returns the signals that end a run, without those that slipway was started ignoring,
// as under nohup or in a script's background. Asking to be told of a signal would stop ignoring it.
func stopSignals() []os.Signal {
	// The Go runtime takes SIGTERM over before main starts, so whether it was ignored cannot be known.
	signals := []os.Signal{syscall.SIGTERM}
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGHUP} {
		if !signal.Ignored(s) {
			signals = append(signals, s)
		}
	}
	return signals
}

// handleSignals returns a context that ends with the first of stopSignals.
func handleSignals() (_ context.Context, stop func()) {
	ctx, stopNotifying := signal.NotifyContext(context.Background(), stopSignals()...)
	// A second Ctrl-C ends the program at once, which is always safe.
	context.AfterFunc(ctx, stopNotifying)
	// By default, a write to a closed pipe kills the program, wherever a run has got to. This makes it a failed write.
	// signal.Ignore would too, but child processes would inherit that.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	return ctx, func() {
		stopNotifying()
		signal.Stop(brokenPipes)
	}
}

// relaySignals forwards to the process the signals that a terminal does not already send to the whole process group.
func relaySignals(process *os.Process) (stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, stopSignals()...)
	go func() {
		for received := range signals {
			if received != os.Interrupt {
				_ = process.Signal(received)
			}
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}
