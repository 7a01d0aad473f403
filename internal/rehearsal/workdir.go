package rehearsal

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/atomicfile"
	"slipway/internal/cluster"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/plan"
	"slipway/internal/state"
)

const removalLimit = 5 * time.Minute

// workDir is the folder that holds one cluster's twin: its file and its state. The file is there from before
// anything is made until all is removed, so the next rehearsal finds what a killed one left.
type workDir struct {
	file string
	// twin is the twin's name.
	twin string
	// bundle is where downloads go, for every twin.
	bundle  string
	options cluster.Options
	say     func(format string, args ...any)
	release func()
}

func lockWorkDir(ctx context.Context, request Request) (*workDir, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, fail.Refused.Errorf("a twin needs a cache folder: %w", err).Then("set HOME")
	}
	folder := state.Open(config.State{Path: filepath.Join(cache, "slipway", "twins")}, request.File.Name)
	w := &workDir{
		file: filepath.Join(folder.Folder(), "slipway.yaml"), bundle: filepath.Join(cache, "slipway", "twin-bundle"),
		twin: request.File.Twin(nil).Name, options: request.Options, say: request.Say,
	}
	w.release, err = folder.Lock(ctx)
	return w, err
}

// twinFile returns the twin's file, or "" if there is none.
func (w *workDir) twinFile() string {
	if _, err := os.Stat(w.file); err != nil {
		return ""
	}
	return w.file
}

// flags turn a command from the real cluster to the twin.
func (w *workDir) flags() string { return "--workspace= -f " + fail.Quote(w.file) }

func (w *workDir) read(twin *config.Twin) (*config.Cluster, error) {
	text, err := twin.File()
	if err != nil {
		return nil, err
	}
	return config.Parse(text, config.Source{Name: "the twin's file", Dir: filepath.Dir(w.file)})
}

// prepareBundle checks the twins, and has all that they need in a bundle, since their machines can pull no image.
func (w *workDir) prepareBundle(ctx context.Context, twins ...*config.Twin) error {
	for _, twin := range twins {
		if twin == nil {
			continue
		}
		cfg, err := w.read(twin)
		if err == nil && w.options.Bundle == "" {
			err = w.download(ctx, cfg)
		}
		if err != nil {
			return err
		}
	}
	if w.options.Bundle == "" {
		w.options.Bundle = w.bundle
	}
	return nil
}

func (w *workDir) download(ctx context.Context, cfg *config.Cluster) error {
	c, err := cluster.Open(ctx, cfg, w.options)
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.WriteBundle(ctx, w.bundle, []string{runtime.GOARCH}, func(ref artifact.Ref) { w.say("fetching %s", ref) })
	return err
}

// with writes the twin's file to the folder, opens that cluster, and calls work.
func (w *workDir) with(ctx context.Context, twin *config.Twin, work func(context.Context, *cluster.Cluster) error) error {
	text, err := twin.File()
	if err == nil {
		err = atomicfile.Write(w.file, text)
	}
	if err != nil {
		return err
	}
	return w.open(ctx, work)
}

func (w *workDir) open(ctx context.Context, work func(context.Context, *cluster.Cluster) error) error {
	cfg, err := config.Load(w.file, nil, "")
	if err != nil {
		return err
	}
	options := w.options
	options.Write = true
	c, err := cluster.Open(ctx, cfg, options)
	if err != nil {
		return err
	}
	defer c.Close()
	return work(ctx, c)
}

// clear removes any twin, even after an interrupt.
func (w *workDir) clear(ctx context.Context) error {
	if w.twinFile() == "" {
		return nil
	}
	w.say("Removing the twin.")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removalLimit)
	defer cancel()
	err := w.open(ctx, func(ctx context.Context, twin *cluster.Cluster) error {
		p, err := twin.PlanDestroy(ctx)
		if err != nil {
			return err
		}
		return plan.Run(ctx, p, func(plan.Event) {})
	})
	if err != nil {
		return fail.Failed.Errorf("removing the twin: %w", err).
			Then("correct the cause, then run `slipway destroy %s --confirm %s`", w.flags(), w.twin)
	}
	// An upgrade leaves a backup beside the state.
	return errors.Join(os.RemoveAll(filepath.Join(filepath.Dir(w.file), config.TwinState)), os.Remove(w.file))
}
