package backup

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"slipway/internal/backupfile"
	"slipway/internal/backupstore"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/node"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

// noteLimit bounds the wait for control planes that neither answer nor refuse.
const noteLimit = 10 * time.Second

// Note says when the last backup was taken, and where it went.
//
// The control planes hold it. In the state, it would change with each nightly backup, and so differ between teammates' folders.
// In etcd, it could not be read when it is most needed.
type Note struct {
	Taken time.Time `json:"taken"`
	// Location is an s3:// URL, an absolute path, or - for standard output.
	Location string `json:"location"`
	// Computer is the one that has the path, or got the output.
	Computer string `json:"computer,omitempty"`
	// Survivor names the node whose data it holds, if etcd had no quorum.
	Survivor string `json:"survivor,omitempty"`
}

// leaveNote tells the control planes of a backup. One that answers is enough, and the backup is good even if none does.
func (t *Taker) leaveNote(ctx context.Context, manifest backupfile.Manifest, location string) {
	note := Note{Taken: manifest.Taken, Location: location, Survivor: manifest.Survivor}
	if !strings.HasPrefix(location, "s3://") {
		note.Computer, _ = os.Hostname()
		if absolute, err := filepath.Abs(location); err == nil && location != backupstore.Standard {
			note.Location = absolute
		}
	}
	line, _ := json.Marshal(note)

	ctx, cancel := context.WithTimeout(ctx, noteLimit)
	defer cancel()
	failures := wait.Errors(t.Store.Read().With(config.ControlPlane), func(name string) error {
		return fail.About(name, node.WriteBackupNote(ctx, t.Access.Host(name), string(line)))
	})
	if len(failures) > 0 && !slices.Contains(failures, nil) {
		t.Log.Warn("no control plane could be told of this backup, so status will not know of it", "cause", fail.Headline(failures[0]))
	}
}

// NewestNote returns the newest note that those control planes hold, or nil if they hold none. It also reports whether any answered.
func NewestNote(ctx context.Context, access remote.Access, controlPlanes []string) (newest *Note, answered bool) {
	ctx, cancel := context.WithTimeout(ctx, noteLimit)
	defer cancel()
	lines, failures := wait.Map(controlPlanes, func(name string) (string, error) { return node.ReadBackupNote(ctx, access.Host(name)) })
	for _, line := range lines {
		var note Note
		if json.Unmarshal([]byte(line), &note) == nil && (newest == nil || note.Taken.After(newest.Taken)) {
			newest = &note
		}
	}
	return newest, slices.Contains(failures, nil)
}
