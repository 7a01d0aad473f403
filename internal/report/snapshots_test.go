package report

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/node"
)

func TestWhenSnapshotsHaveStopped(t *testing.T) {
	const hour, day = time.Hour, 24 * time.Hour
	for found, want := range map[node.Snapshots]string{
		{Scheduled: hour}: "",
		{Scheduled: day}:  "none has been taken in 24h",
		{Scheduled: day, Exist: true, Age: 6*hour + time.Minute}:         "",
		{Scheduled: day, Exist: true, Age: 7 * hour}:                     "the newest is 7h old, and one is due every 6h",
		{Scheduled: time.Minute, Exist: true, Age: day}:                  "",
		{Scheduled: hour, Exist: true, Age: hour, Failure: "disk: full"}: "the last attempt failed (disk: full)",
	} {
		assert.Equal(t, whyStopped(found, 6*hour), want)
	}
}
