package node

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/failpoint"
	"slipway/internal/host"
)

// Installer carries out Deltas on one machine.
type Installer struct {
	Conn  host.Conn
	Fetch func(context.Context, artifact.Ref) (artifact.File, error)
	// Pack, if set, compresses a program for a machine that has zstd.
	Pack func(context.Context, artifact.File) (string, error)
	// Uploader, if set, carries the programs of one service after another.
	Uploader *Uploader
	// Probes reaches addresses as the machine sees them.
	Probes *http.Client
	// RunID, if set, is left on the machine with each stamp. ReadCopy reports it.
	RunID string
	// Verify, if set, takes the place of Watch for a service that answers after a change.
	Verify func(context.Context) error
	// VerifyRollback does the same for one that answers after its change was undone.
	VerifyRollback func(context.Context) error
}

// Stage sends the delta's programs beside their destinations. It disturbs nothing that runs.
func (in Installer) Stage(ctx context.Context, d Delta) error {
	uploader := cmp.Or(in.Uploader, &Uploader{})
	for _, p := range d.Programs {
		file, err := in.Fetch(ctx, p.Ref)
		if err != nil {
			return err
		}
		source := file.Path
		form := "plain"
		if in.Pack != nil && p.Packs() {
			if source, err = in.Pack(ctx, file); err != nil {
				return err
			}
			form = "packed"
		}
		size := strconv.FormatInt(file.Size, 10)
		if err := uploader.send(ctx, in.Conn, script("stage", stageScript), source, form, size, d.Service.Name, p.Path); err != nil {
			return err
		}
	}
	return nil
}

// ToolsFor is the service in whose name StageTools stages programs. reseed.sh looks for etcdutl under it.
const ToolsFor = "reseed"

// StageTools sends programs that one command will run from where they are staged, and then delete. They are never installed.
func (in Installer) StageTools(ctx context.Context, tools []Program) error {
	return in.Stage(ctx, Delta{Service: &Service{Name: ToolsFor}, Programs: tools})
}

// Install follows Stage: it puts the files in place, restarts the unit and waits for its health.
// A service that was serving, or that can be rolled back, must then stay up for a while.
// Only then, and after calling healthy, does it stamp the revision, so that the next run finishes
// whatever a killed one began.
func (in Installer) Install(ctx context.Context, d Delta, healthy func() error) error {
	if d.Retired {
		return in.retire(ctx, d)
	}
	s := d.Service
	orders, err := in.orders(ctx, d)
	if err != nil {
		return err
	}
	if err := in.change(ctx, d, orders); err != nil && d.OneWay {
		return fmt.Errorf("%w\n%s was not rolled back, since its data may have been upgraded", err, s.Name)
	} else if err != nil {
		return in.rollBack(ctx, s, err)
	}
	if err := healthy(); err != nil {
		return err
	}
	failpoint.Reach(ctx, failpoint.Unstamped)
	return in.Conn.Run(ctx, script("stamp", stampScript, s.Name, s.Revision(), s.Pod, in.RunID))
}

func (in Installer) change(ctx context.Context, d Delta, orders string) error {
	s := d.Service
	// An earlier run that was cut short may have saved the last healthy files too.
	var saved bool
	install := func(unit string) error {
		cmd := script("install", installScript, s.Name, unit, s.Pod, strconv.FormatBool(d.Serving && !d.OneWay))
		out, err := host.Output(ctx, in.Conn, cmd.Reading(strings.NewReader(orders)))
		saved = strings.Contains(out, "saved "+s.Name)
		return err
	}
	if d.BeforeStart != nil {
		err := install("")
		if err == nil {
			err = d.BeforeStart(ctx)
		}
		if err == nil {
			orders, err = in.orders(ctx, Delta{Service: s})
		}
		if err != nil {
			return err
		}
	}
	if err := install(s.Unit); err != nil {
		return in.withJournal(ctx, s, err)
	}
	var uploader Uploader
	for _, image := range d.Images {
		file, err := in.Fetch(ctx, image)
		if err != nil {
			return err
		}
		receiver := script("import", importScript, strconv.FormatBool(s.PinImages))
		if err := uploader.send(ctx, in.Conn, receiver, file.Path, image.Image(), image.Tag()); err != nil {
			return err
		}
	}
	if err := in.stopPod(ctx, s); err != nil {
		return err
	}
	for _, argv := range s.Commands {
		if err := in.Conn.Run(ctx, host.Command(argv...)); err != nil {
			return err
		}
	}
	if err := in.awaitHealth(ctx, s, d.Serving); err != nil {
		return err
	}
	switch {
	case !d.Serving && !saved:
		// There is nothing to go back to, so nothing need wait. The caller watches it alongside the others.
		return nil
	case in.Verify != nil:
		return in.Verify(ctx)
	}
	return in.Watch(ctx, s, WatchTime, nil)
}

// orders is the install script's input.
func (in Installer) orders(ctx context.Context, d Delta) (string, error) {
	var b strings.Builder
	for _, path := range d.Service.Paths() {
		fmt.Fprintln(&b, "own -", path)
	}
	for _, p := range d.Programs {
		file, err := in.Fetch(ctx, p.Ref)
		if err != nil {
			return "", err
		}
		fmt.Fprintln(&b, "program", file.SHA256, p.Path)
	}
	for _, f := range d.files {
		fmt.Fprintf(&b, "file %o:%s %s\n", uint32(f.Mode), escape(f.Content), f.Path)
	}
	for _, path := range d.obsolete {
		fmt.Fprintln(&b, "remove -", path)
	}
	for _, path := range d.stale {
		fmt.Fprintln(&b, "stale", d.Service.Unit, path)
	}
	return b.String() + "end\n", nil
}

// escape makes content into one word that the shell's own `printf %b` turns back, with no process to start.
func escape(content []byte) string {
	var b strings.Builder
	for _, c := range content {
		if c <= ' ' || c > '~' || c == '\\' {
			fmt.Fprintf(&b, `\0%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}
