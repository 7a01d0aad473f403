package node

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"slipway/internal/host"
)

// A control plane holds a copy of the cluster's state. Its serial number is a file of its own,
// so that copies of the same content are equal.
const (
	CopyPath   = "/var/lib/slipway/state/copy.json"
	serialPath = "/var/lib/slipway/state/serial"
)

const saveCopyScript = `mkdir -p "$home"
umask 077
mkdir -p "${1%/*}"
trap 'rm -f -- "$1.$$" "$2.$$"' EXIT
cat >"$1.$$"
[ "$(stat -c %s -- "$1.$$")" = "$4" ] || die "the copy did not arrive whole"
echo "$3" >"$2.$$"
sync -- "$1.$$" "$2.$$"
mv -fT -- "$1.$$" "$1"
mv -fT -- "$2.$$" "$2"`

const remainsScript = `say() { [ ! -f "$2" ] || echo "$1 $(head -c 134217728 -- "$2" | base64 -w0)"; }
say copy "$1"
say serial "$2"
say cluster "$marker"
say stamp "$records/$3.revision"
shift 3
for ca; do say ca "$ca"; done`

// SaveCopy replaces the machine's copy of the state.
func SaveCopy(ctx context.Context, conn host.Conn, content []byte, serial uint64) error {
	cmd := script("save-copy", saveCopyScript, CopyPath, serialPath, strconv.FormatUint(serial, 10), strconv.Itoa(len(content)))
	return conn.Run(ctx, cmd.Reading(bytes.NewReader(content)))
}

// HoldsCopy reports whether the machine's copy has this content, and is for root alone.
func (o *Observed) HoldsCopy(content []byte) bool {
	have := o.files[CopyPath]
	return have.digest == File{Content: content}.digest() && have.permissionsAgainst(0o600) == ""
}

// CopySerial is 0 where there is no copy.
func (o *Observed) CopySerial() uint64 { return parseSerial(o.files[serialPath].content) }

func parseSerial(text string) uint64 {
	serial, _ := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
	return serial
}

// Remains are what a machine can tell of a cluster whose state is lost.
type Remains struct {
	Copy   []byte
	Serial uint64
	// Cluster is the UID in the marker.
	Cluster string
	CAs     []string
	// Stamped is set if the service that was asked about has been seen healthy.
	Stamped bool
}

// ReadRemains changes nothing. It takes a function, since slipway may have no key to log in with.
func ReadRemains(ctx context.Context, run func(context.Context, host.Cmd) error, service string, caPaths ...string) (*Remains, error) {
	var out bytes.Buffer
	cmd := script("remains", remainsScript, append([]string{CopyPath, serialPath, service}, caPaths...)...)
	cmd.Stdout = &out
	if err := run(ctx, cmd); err != nil {
		return nil, err
	}
	r := &Remains{}
	for line := range strings.Lines(out.String()) {
		kind, encoded, _ := strings.Cut(strings.TrimSpace(line), " ")
		value, err := base64.StdEncoding.DecodeString(encoded)
		switch kind {
		case "copy":
			r.Copy = value
		case "serial":
			r.Serial = parseSerial(string(value))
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
	return r, nil
}
