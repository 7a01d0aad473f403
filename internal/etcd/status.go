package etcd

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// The alarms that a member can raise. Either one holds for the whole cluster until it is cleared.
const (
	// NoSpace makes etcd refuse writes. It still serves reads and deletions, and its members still vote.
	NoSpace = "NOSPACE"
	// Corrupt makes etcd refuse reads too.
	Corrupt = "CORRUPT"
)

// ErrCorrupt is the error of each member's Status while the alarm Corrupt stands.
var ErrCorrupt = errors.New("etcd has found that its members' data differ, and refuses reads and writes")

// Status is what a member says of itself.
type Status struct {
	ID      ID     `json:"id"`
	Version string `json:"version"`
	Leader  bool   `json:"leader"`
	Learner bool   `json:"learner,omitempty"`
	// Bytes is the size of its database, and FreeBytes the part of that which defragmenting would give back.
	Bytes     int64 `json:"bytes"`
	FreeBytes int64 `json:"freeBytes"`
	// QuotaBytes is the size at which the database is full. It is 0 if there is no quota.
	QuotaBytes int64 `json:"quotaBytes"`
	// Alarms are those that this member has raised.
	Alarms []string `json:"alarms,omitempty"`
	// Full is set while any member's alarm NoSpace stands.
	Full bool `json:"full,omitempty"`
	// Compacted is set if etcd is full, and has no history left to drop.
	Compacted bool `json:"-"`
}

// Status returns an error for a member that cannot be reached or has no leader, and while the alarm Corrupt stands.
func (c Client) Status(ctx context.Context) (*Status, error) {
	var problem error
	status, err := ask(ctx, c, func(ctx context.Context, client *clientv3.Client) (*Status, error) {
		reply, err := client.Status(ctx, endpoint)
		if err != nil {
			return nil, err
		}
		status := &Status{
			ID: ID(reply.Header.MemberId), Version: reply.Version,
			Leader: reply.Leader == reply.Header.MemberId, Learner: reply.IsLearner,
			Bytes: reply.DbSize, FreeBytes: reply.DbSize - reply.DbSizeInUse, QuotaBytes: max(reply.DbSizeQuota, 0),
		}
		problem = status.noteErrors(reply.Errors)
		status.Compacted = status.Full && isCompacted(ctx, client, reply.Header.Revision)
		if reply.DbSizeQuota == 0 {
			// Before etcd 3.6, only the metrics have it.
			status.QuotaBytes, err = c.quotaInMetrics(ctx)
		}
		return status, err
	})
	if err != nil {
		return nil, fmt.Errorf("etcd does not answer: %w", err)
	}
	return status, problem
}

// alarmText matches an alarm among the errors of a status. One that names no member has no ID.
var alarmText = regexp.MustCompile(`^(?:memberID:(\d+)\s+)?alarm:(\w+)`)

// noteErrors takes the alarms from the errors that a member reports, and returns what keeps it from serving.
func (s *Status) noteErrors(reported []string) error {
	var others []string
	var corrupt error
	for _, text := range reported {
		match := alarmText.FindStringSubmatch(text)
		if match == nil {
			others = append(others, text)
			continue
		}
		raisedBy, alarm := match[1], match[2]
		if raisedBy == strconv.FormatUint(uint64(s.ID), 10) {
			s.Alarms = append(s.Alarms, alarm)
		}
		switch alarm {
		case NoSpace:
			s.Full = true
		case Corrupt:
			corrupt = ErrCorrupt
		default:
			others = append(others, text)
		}
	}
	if len(others) > 0 {
		return fmt.Errorf("etcd reports: %s", strings.Join(others, "; "))
	}
	return corrupt
}
