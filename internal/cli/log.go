package cli

import (
	"context"
	"fmt"
	"log/slog"
)

func (a *app) logger() *slog.Logger {
	if !a.verbose {
		return slog.New(warnings{slog.DiscardHandler, a})
	}
	return slog.New(slog.NewTextHandler(a.progress, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

// warnings shows those alone, as ordinary lines.
type warnings struct {
	slog.Handler
	app *app
}

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (w warnings) Handle(_ context.Context, record slog.Record) error {
	line := record.Message
	record.Attrs(func(attr slog.Attr) bool {
		line += fmt.Sprintf("; %s: %v", attr.Key, attr.Value)
		return true
	})
	w.app.say("warning: %s", line)
	return nil
}
