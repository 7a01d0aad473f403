package backupstore

import (
	"context"
	"io"

	"slipway/internal/backupfile"
)

const stdinName = "standard input"

// receive reads a backup from standard input.
func (s *Store) receive(ctx context.Context, stdin io.Reader) (*backupfile.File, error) {
	input, feed := io.Pipe()
	defer func() { _ = input.Close() }()
	go func() { feed.CloseWithError(copyUntil(ctx, feed, stdin)) }()
	return backupfile.Receive(input, stdinName, s.Keys)
}

// LocationOf returns the location by which a command names the file.
func LocationOf(file *backupfile.File) string {
	if file.Path == stdinName {
		return Standard
	}
	return file.Path
}

// send writes a backup to standard output. Nothing goes there until the whole has been verified.
func send(ctx context.Context, stdout io.Writer, draft backupfile.Draft) error {
	file, err := draft.WriteTemp()
	if err != nil {
		return err
	}
	defer file.Close()
	return copyUntil(ctx, stdout, file.Stored())
}

// copyUntil is io.Copy that gives up when the context ends, since a pipe whose other end is idle blocks for ever.
func copyUntil(ctx context.Context, to io.Writer, from io.Reader) error {
	done := make(chan error, 1)
	go func() {
		_, err := io.Copy(to, from)
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
