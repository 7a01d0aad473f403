package node

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"slipway/internal/host"
)

// A control plane holds a copy of the cluster's state. The small files beside it say which one, so that it need not be read.
const (
	CopyPath     = "/var/lib/slipway/state/copy.json"
	serialPath   = "/var/lib/slipway/state/serial"
	revisionPath = "/var/lib/slipway/state/revision"
)

//go:embed copy.sh
var copyScript string

const remainsScript = `say() { [ ! -f "$2" ] || echo "$1 $(head -c 134217728 -- "$2" | base64 -w0)"; }
say copy "$1"
say serial "$2"
say revision "$3"
say cluster "$marker"
say stamp "$records/$4.revision"
shift 4
for ca; do say ca "$ca"; done`

// Revision identifies one save of the state.
type Revision struct {
	// ID is random, and names the run that saved it. It is empty for a release that recorded none.
	ID string `json:"id"`
	// Serial counts the saves of all runs.
	Serial uint64 `json:"serial"`
}

// CopyInfo describes a copy of the state. Its Serial is 0 where there is none.
type CopyInfo struct {
	Revision
	// Lock names the run that is changing the cluster, if any.
	Lock string
	// Cluster is the UID of the cluster that the holder belongs to, where it has one.
	Cluster string
	// LastRun is the ID of the last run that changed one of the holder's services, if that is known. Any node can have one.
	LastRun string
	// Tag changes whenever the revision or the lock does.
	Tag string
}

// CopyUpdate is what a swap writes.
type CopyUpdate struct {
	// Lock is one line, or empty to unlock.
	Lock string
	// Content is nil to leave the copy and its revision as they are.
	Content  []byte
	Revision Revision
}

// ReadCopy describes the machine's copy of the state, and changes nothing.
func ReadCopy(ctx context.Context, conn host.Conn) (CopyInfo, error) {
	info, _, err := runCopyScript(ctx, conn, script("read-copy", copyScript))
	return info, err
}

// SwapCopy makes the update only if the copy still has that tag. Either way, it describes the copy as it then is.
func SwapCopy(ctx context.Context, conn host.Conn, tag string, update CopyUpdate) (_ CopyInfo, swapped bool, _ error) {
	args := []string{cmp.Or(tag, "||"), update.Lock}
	if update.Content != nil {
		args = append(args, strconv.FormatUint(update.Revision.Serial, 10), update.Revision.ID, strconv.Itoa(len(update.Content)))
	}
	cmd := script("swap-copy", copyScript, args...).Reading(bytes.NewReader(update.Content))
	cmd.Name = "swap-copy"
	return runCopyScript(ctx, conn, cmd)
}

func runCopyScript(ctx context.Context, conn host.Conn, cmd host.Cmd) (_ CopyInfo, swapped bool, _ error) {
	out, err := host.Output(ctx, conn, cmd)
	if err != nil {
		return CopyInfo{}, false, err
	}
	said := map[string]string{}
	for line := range strings.Lines(out) {
		// Anything else is chatter from the login's start-up files.
		if rest, ours := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "copy "); ours {
			key, value, _ := strings.Cut(rest, " ")
			said[key] = value
		}
	}
	_, swapped = said["swapped"]
	return CopyInfo{
		Revision: parseRevision(said["revision"], said["serial"]),
		Lock:     said["lock"],
		Cluster:  said["cluster"],
		LastRun:  said["run"],
		Tag:      said["revision"] + "|" + said["serial"] + "|" + said["lock"],
	}, swapped, nil
}

// HoldsCopy reports whether the machine's copy has this content, and is for root alone.
func (o *Observed) HoldsCopy(content []byte) bool {
	have := o.files[CopyPath]
	return have.digest == File{Content: content}.digest() && have.permissionsAgainst(0o600) == ""
}

// CopyRevision is zero where there is no copy.
func (o *Observed) CopyRevision() Revision {
	return parseRevision(o.files[revisionPath].content, o.files[serialPath].content)
}

// parseRevision reads the two files. A release that knows no revisions writes only the serial number, and leaves the other behind.
func parseRevision(revisionFile, serialFile string) Revision {
	serial, id, _ := strings.Cut(strings.TrimSpace(revisionFile), " ")
	if alone := parseSerial(serialFile); alone > parseSerial(serial) {
		return Revision{Serial: alone}
	}
	return Revision{ID: id, Serial: parseSerial(serial)}
}

func parseSerial(text string) uint64 {
	serial, _ := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
	return serial
}

// Evidence is what a machine can tell of a cluster whose state is lost.
type Evidence struct {
	Copy []byte
	Revision
	// Cluster is the UID in the marker.
	Cluster string
	CAs     []string
	// Stamped is set if the service that was asked about has been seen healthy.
	Stamped bool
}

// ReadEvidence reads what a machine holds of a cluster.
// It takes a function, since slipway may have no key to log in with.
func ReadEvidence(ctx context.Context, run func(context.Context, host.Cmd) error, service string, caPaths ...string) (*Evidence, error) {
	var out bytes.Buffer
	cmd := script("remains", remainsScript, append([]string{CopyPath, serialPath, revisionPath, service}, caPaths...)...)
	cmd.Stdout = &out
	if err := run(host.WithReadLimit(ctx, host.ReadLimit), cmd); err != nil {
		return nil, err
	}
	r := &Evidence{}
	var revision, serial string
	for line := range strings.Lines(out.String()) {
		kind, encoded, _ := strings.Cut(strings.TrimSpace(line), " ")
		value, err := base64.StdEncoding.DecodeString(encoded)
		switch kind {
		case "copy":
			r.Copy = value
		case "serial":
			serial = string(value)
		case "revision":
			revision = string(value)
		case "cluster":
			r.Cluster = strings.TrimSpace(string(value))
		case "stamp":
			r.Stamped = true
		case "ca":
			r.CAs = append(r.CAs, string(value))
		default:
			continue // chatter from the login's start-up files
		}
		if err != nil {
			return nil, fmt.Errorf("reading the machine's %s: %w", kind, err)
		}
	}
	r.Revision = parseRevision(revision, serial)
	return r, nil
}
