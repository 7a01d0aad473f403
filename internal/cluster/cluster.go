// Package cluster opens a cluster, and connects each command to the package that does it. It decides nothing itself.
package cluster

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/ops"
	"slipway/internal/record"
	"slipway/internal/redact"
	"slipway/internal/state"
)

// Options are the settings of one run.
type Options struct {
	// UsesArtifacts is set for work that may fetch artifacts; Bundle is then a folder to take them from.
	UsesArtifacts bool
	Bundle        string
	// WritesBundle lets a cluster download what the bundle that it last used lacks.
	WritesBundle bool
	// Write locks the state until Close. Without it, nothing can be saved.
	Write bool
	// LeavesCluster is set for work that takes the lock and changes nothing in the cluster, so that other folders stay current.
	LeavesCluster bool
	StateCheck    StateCheck
	// AnyCluster is set for work that needs neither machines nor a CA, and so suits an attached cluster too.
	AnyCluster bool
	// SkipUnreachable lets a plan go on without nodes that do not answer.
	SkipUnreachable bool
	// WithoutState ignores any state, as if the cluster did not exist.
	WithoutState bool
	// Versions stand in for the recorded versions if the cluster has no state.
	Versions artifact.Versions
	Log      *slog.Logger
	Now      func() time.Time
	User     infra.User
	// Keyring unlocks the user's identity. Without one, a passphrase can come only from the environment.
	Keyring *state.Keyring
	World   World
}

// Cluster is a cluster file together with its state. Opening one contacts nothing but the state's bucket.
type Cluster struct {
	env     *ops.Env
	options Options
	unlock  func()
}

// Open reads the cluster's state. For a cluster that has none, it makes an identity that the first step of the first apply saves.
func Open(ctx context.Context, cfg *config.Cluster, options Options) (_ *Cluster, err error) {
	if cfg.Provider.Attaches() && !options.AnyCluster {
		const text = "this command needs the machines or the keys of a cluster that slipway made, " +
			"and provider %s attaches to one that it did not"
		return nil, fail.Invalid.Errorf(text, cfg.Provider.Name()).
			Then("use the tools that made the cluster; here slipway can plan, apply, check and destroy add-ons, and show their status")
	}
	options.World = options.World.withDefaults()
	file := state.OpenIn(options.World.State, cfg.State, cfg.Name).WithKeyring(options.Keyring)
	c := &Cluster{options: options, unlock: func() {}}
	if options.Write {
		c.unlock, err = file.Lock(ctx)
		if err != nil {
			return nil, err
		}
	}
	opened := false
	defer func() {
		// This covers a panic too.
		if !opened {
			c.unlock()
			err = errors.Join(err, file.UnlockError())
		}
	}()

	store := record.NewStore(file, options.Write)
	if err := load(ctx, store, cfg, options); err != nil {
		return nil, err
	}
	c.env, err = wire(cfg, store, options)
	if err != nil {
		return nil, err
	}
	opened = true
	return c, nil
}

func load(ctx context.Context, store *record.Store, cfg *config.Cluster, options Options) error {
	if !options.WithoutState {
		if err := store.Load(ctx); err != nil {
			return err
		}
	}
	provider := cfg.Provider.Name()
	if !store.Exists() {
		return store.Begin(provider, options.Versions)
	}
	// Another provider would find none of the machines, and its destroy would delete the only copy of their keys.
	if recorded := store.Read().Provider; recorded != provider {
		const text = "the state of %s (%s) is for the provider %s, but the file names %s"
		return fail.Refused.Errorf(text, cfg.Name, store.Location(), recorded, provider).
			Then("name %s again; for a second cluster, use another name or --workspace", recorded)
	}
	return nil
}

// Close ends every connection and releases the lock.
func (c *Cluster) Close() {
	c.env.HangUp()
	c.unlock()
}

// UnlockError says why Close left the lock behind, if it did.
func (c *Cluster) UnlockError() error { return c.env.Store.File.UnlockError() }

// Name is the cluster's name, with its workspace.
func (c *Cluster) Name() string { return c.env.Config.Name }

// StateLocation says where the state is, or would be.
func (c *Cluster) StateLocation() string { return c.env.Store.Location() }

// Attached reports whether the cluster is one to which slipway gives only add-ons.
func (c *Cluster) Attached() bool { return c.env.Attached != nil }

// Secrets returns what hides the values of the cluster's secrets, in text that comes from machines and other programs.
func (c *Cluster) Secrets() *redact.Secrets { return c.env.Spec.Secrecy.Hider }
