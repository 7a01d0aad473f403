// Package cluster holds slipway's use cases: it observes a cluster, composes plans and reports.
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/registry"
	"slipway/internal/remote"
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
	// WithoutState ignores any state, as if the cluster did not exist.
	WithoutState bool
	// Versions are what a cluster with no state takes as recorded.
	Versions artifact.Versions
	Log      *slog.Logger
	Now      func() time.Time
	User     infra.User
	World    World
}

// Cluster is a cluster file together with its state. Opening one contacts nothing but the state's bucket.
type Cluster struct {
	config  *config.Cluster
	options Options
	ledger  *ledger
	// exists is set if there was a state when the cluster was opened.
	exists bool
	unlock func()
	// value returns what a secret in the file refers to.
	value func(config.Secret) string
	login ssh.Signer
	// provider is nil for an attached cluster.
	provider infra.Provider
	provided *provided
	access   remote.Access
	// adopted holds the workers that joined by themselves: those in the record, or those that the last plan covers.
	adopted map[string]adoptee
	// plannedWhole is set if the last plan covers all of the file.
	plannedWhole bool
	// foundCharts are those that the Supervisor was seen to install, or nil if it was not asked.
	foundCharts []string
	// gateways are the control planes that were last seen running.
	gateways []string
	distro   distro.Distribution
	traits   distro.Traits
	source   artifact.Source
	shelf    *artifact.Shelf
	// packer is nil for a user who has no cache folder.
	packer *artifact.Packer

	copies copies
	// destroying is set once the removal of the whole cluster has been planned.
	destroying bool
	prompts    promptCounts
	// visited is the login to an attached cluster.
	visited struct {
		sync.Once
		guest guest
		err   error
	}

	secrecy secrecy
}

// Open reads the cluster's state. For a cluster that has none, it makes an identity that is saved
// by the first step of the first apply.
func Open(ctx context.Context, cfg *config.Cluster, options Options) (_ *Cluster, err error) {
	options.World = options.World.withDefaults()
	c := &Cluster{
		config: cfg, options: options, unlock: func() {}, value: cfg.ReadSecrets(plan.Unknown),
		ledger: &ledger{store: state.OpenIn(options.World.State, cfg.State, cfg.Name), run: newRunID()},
	}
	c.options.User = promptCounter{options.User, &c.prompts}
	if c.Attached() && !options.AnyCluster {
		return nil, fail.Invalid.Errorf("this command needs the machines or the keys of a cluster that slipway made, and provider %s attaches to one that it did not", cfg.Provider.Name()).
			Then("use the tools that made the cluster; here slipway can plan, apply, check and destroy add-ons, and show their status")
	}
	if options.Write {
		if c.unlock, err = c.ledger.store.Lock(ctx); err != nil {
			return nil, err
		}
	}
	opened := false
	defer func() {
		// This covers a panic too.
		if !opened {
			c.unlock()
			err = errors.Join(err, c.UnlockError())
		}
	}()
	r := &c.ledger.record
	if !options.WithoutState {
		if c.exists, err = c.ledger.store.Load(ctx, r); err != nil {
			return nil, err
		}
	}
	if !c.exists {
		r.UID, r.Versions = strings.ToLower(rand.Text()), options.Versions
		if r.LoginKey, err = pki.NewSSHKey(); err != nil {
			return nil, err
		}
	}
	// Another provider would find none of the machines, and its destroy would delete the only copy of their keys.
	if r.Provider != "" && r.Provider != cfg.Provider.Name() {
		return nil, fail.Refused.Errorf("the state of %s (%s) is for the provider %s, but the file names %s", c.Name(), c.StateLocation(), r.Provider, cfg.Provider.Name()).
			Then("name %s again; for a second cluster, use another name or --workspace", r.Provider)
	}
	r.Provider = cfg.Provider.Name()
	if c.login, err = ssh.ParsePrivateKey([]byte(r.LoginKey)); err != nil {
		return nil, fmt.Errorf("reading the login key in %s: %w", c.ledger.store.Location(), err)
	}
	c.distro = registry.Distribution(cfg)
	c.traits = c.distro.Traits()
	if err := c.chooseSource(); err != nil {
		return nil, err
	}
	if cache, err := os.UserCacheDir(); err == nil {
		c.packer = artifact.NewPacker(filepath.Join(cache, "slipway", "packed"))
	}
	c.connect()
	opened = true
	return c, nil
}

// connect makes the provider and the adopted workers' connections from the record.
func (c *Cluster) connect() {
	if c.Attached() {
		return
	}
	r := c.ledger.read()
	c.provider = c.options.World.Provider(infra.Cluster{
		Config: c.config, UID: r.UID, Login: c.login, Store: c.ledger, Artifacts: c.source, Log: c.options.Log, User: c.options.User,
		Now: c.options.Now, JoinPorts: c.traits.JoinPorts, ImagesDir: c.traits.DataDir,
	})
	c.provided = &provided{}
	c.access = c.options.World.Access(remote.Settings{
		Credentials: c.credentials(), APIPort: c.config.Kubernetes.API.Port, Login: c.login,
		ProbesNeedCertificate: c.traits.ProbesNeedCertificate, Log: c.options.Log,
	})
	c.adopted = map[string]adoptee{}
	for name, n := range r.Nodes {
		if n.Joined != (joinedRecord{}) {
			c.adopted[name] = adoptee{n.Joined}
		}
	}
	c.routeAccess(nil)
}

func (c *Cluster) disconnect() {
	if c.provider != nil {
		c.access.Close()
		c.provider.Close()
	}
}

// Refresh forgets what has been observed and keeps the lock, so that another plan can follow one that has run.
func (c *Cluster) Refresh() {
	c.disconnect()
	c.connect()
}

// Close ends every connection and releases the lock.
func (c *Cluster) Close() {
	c.disconnect()
	c.unlock()
}

// UnlockError says why Close left the lock behind, if it did.
func (c *Cluster) UnlockError() error { return c.ledger.store.UnlockError() }

// Name is the cluster's name, with its workspace.
func (c *Cluster) Name() string { return c.config.Name }

// StateLocation says where the state is, or would be.
func (c *Cluster) StateLocation() string { return c.ledger.store.Location() }

// mustExist refuses a cluster whose first apply did not get as far as its keys and machines.
func (c *Cluster) mustExist() error {
	r := c.ledger.read()
	if r.Secrets != nil && len(r.Infra.Machines) > 0 || r.Attached.ID != "" {
		return nil
	}
	if c.config.Provider.Cloud() != nil && len(r.Infra.Machines) > 0 {
		return fail.Failed.Errorf("cluster %s is only partly created, and what exists may cost money", c.Name()).
			Then("run slipway apply to finish it, or slipway destroy")
	}
	return fail.Failed.Errorf("cluster %s has not been created (state: %s)", c.Name(), c.StateLocation()).
		Then("run slipway apply, or check -f and --workspace")
}

// Validate checks what the file refers to: its secrets, its CAs and its recipients.
func Validate(cfg *config.Cluster, now time.Time) error {
	err := cfg.CheckSecrets()
	if err == nil {
		err = pki.CheckOwnCAs(cfg.PKI, nil, now)
	}
	_, keysErr := cfg.PublicKeys()
	return errors.Join(err, keysErr, state.CheckRecipients(cfg.State))
}
