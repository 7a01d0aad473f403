package node

import (
	"context"
	"io"

	"slipway/internal/host"
	"slipway/internal/wait"
)

// BackupNotePath is a control plane's note of the last backup.
const BackupNotePath = "/var/lib/slipway/last-backup"

const writeNoteScript = `umask 077
printf '%s\n' "$2" >"$1.new"
mv -fT -- "$1.new" "$1"`

const readNoteScript = `[ ! -f "$1" ] || head -c 8192 -- "$1"`

const readDataFileScript = `[ ! -L "$2" ] || [ -e "$2" ] || die "the data that etcd last ran on is missing"
[ -f "$1" ] || die "there is no such file"
before=$(sha256sum <"$1")
cat -- "$1"
[ "$(sha256sum <"$1")" = "$before" ] || die "etcd changed it meanwhile"`

// WriteBackupNote replaces the machine's note with one line.
func WriteBackupNote(ctx context.Context, conn host.Conn, line string) error {
	cmd := script("note-backup", writeNoteScript, BackupNotePath, line)
	cmd.Name = "note-backup"
	return conn.Run(ctx, cmd)
}

// ReadBackupNote returns the machine's note, or "".
func ReadBackupNote(ctx context.Context, conn host.Conn) (string, error) {
	return host.Output(ctx, conn, script("read-backup-note", readNoteScript, BackupNotePath))
}

// ReadDataFile streams an etcd member's database. The stream ends in an error if the file changed meanwhile.
func ReadDataFile(ctx context.Context, conn host.Conn, path string, use func(io.Reader) error) error {
	content, feed := io.Pipe()
	cmd := script("read-data-file", readDataFileScript, path, DataLink)
	cmd.Name = "reading " + path
	cmd.Stdout = feed
	group, ctx := wait.WithContext(ctx)
	group.Go(func() error { return feed.CloseWithError(conn.Run(ctx, cmd)) })
	group.Go(func() error {
		defer func() { _ = content.Close() }()
		return use(content)
	})
	return group.Wait()
}
