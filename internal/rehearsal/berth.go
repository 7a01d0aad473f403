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

// berth is the folder that holds one cluster's twin: its file and its state. The file is there from before
// anything is made until all is removed, so the next rehearsal finds what a killed one left.
type berth struct {
	file string
	// bundle is where downloads go, for every twin.
	bundle  string
	options cluster.Options
	say     func(format string, args ...any)
	release func()
}

func takeBerth(ctx context.Context, request Request) (*berth, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, fail.Refused.Errorf("a twin needs a cache folder: %w", err).Then("set HOME")
	}
	folder := state.Open(config.State{Path: filepath.Join(cache, "slipway", "twins")}, request.File.Name)
	b := &berth{
		file: filepath.Join(folder.Folder(), "slipway.yaml"), bundle: filepath.Join(cache, "slipway", "twin-bundle"),
		options: request.Options, say: request.Say,
	}
	b.release, err = folder.Lock(ctx)
	return b, err
}

// occupant returns the twin's file, or "" if there is none.
func (b *berth) occupant() string {
	if _, err := os.Stat(b.file); err != nil {
		return ""
	}
	return b.file
}

func (b *berth) read(twin *config.Twin) (*config.Cluster, error) {
	text, err := twin.File()
	if err != nil {
		return nil, err
	}
	return config.Parse(text, config.Source{Name: "the twin's file", Dir: filepath.Dir(b.file)})
}

// stock checks the twins, and has all that they need in a bundle, since their machines can pull no image.
func (b *berth) stock(ctx context.Context, twins ...*config.Twin) error {
	for _, twin := range twins {
		if twin == nil {
			continue
		}
		cfg, err := b.read(twin)
		if err == nil && b.options.Bundle == "" {
			err = b.download(ctx, cfg)
		}
		if err != nil {
			return err
		}
	}
	if b.options.Bundle == "" {
		b.options.Bundle = b.bundle
	}
	return nil
}

func (b *berth) download(ctx context.Context, cfg *config.Cluster) error {
	c, err := cluster.Open(ctx, cfg, b.options)
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.WriteBundle(ctx, b.bundle, []string{runtime.GOARCH}, func(ref artifact.Ref) { b.say("fetching %s", ref) })
	return err
}

// with makes the twin the berth's, and works on it.
func (b *berth) with(ctx context.Context, twin *config.Twin, work func(context.Context, *cluster.Cluster) error) error {
	text, err := twin.File()
	if err == nil {
		err = atomicfile.Write(b.file, text)
	}
	if err != nil {
		return err
	}
	return b.open(ctx, work)
}

func (b *berth) open(ctx context.Context, work func(context.Context, *cluster.Cluster) error) error {
	cfg, err := config.Load(b.file, nil, "")
	if err != nil {
		return err
	}
	options := b.options
	options.Write = true
	c, err := cluster.Open(ctx, cfg, options)
	if err != nil {
		return err
	}
	defer c.Close()
	return work(ctx, c)
}

// clear removes any twin, even after an interrupt.
func (b *berth) clear(ctx context.Context) error {
	if b.occupant() == "" {
		return nil
	}
	b.say("Removing the twin.")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removalLimit)
	defer cancel()
	err := b.open(ctx, func(ctx context.Context, twin *cluster.Cluster) error {
		p, err := twin.PlanDestroy(ctx)
		if err != nil {
			return err
		}
		return plan.Run(ctx, p, func(plan.Event) {})
	})
	if err != nil {
		return fail.Failed.Errorf("removing the twin: %w", err).Then("run slipway destroy --workspace= -f %s", b.file)
	}
	// An upgrade leaves a backup beside the state.
	return errors.Join(os.RemoveAll(filepath.Join(filepath.Dir(b.file), config.TwinState)), os.Remove(b.file))
}
