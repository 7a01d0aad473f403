package cluster

import (
	"bytes"
	"context"
	"fmt"

	"golang.org/x/crypto/ssh"

	"slipway/internal/addon/catalog"
	"slipway/internal/attach"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/ops"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/registry"
	"slipway/internal/remote"
	"slipway/internal/replica"
	"slipway/internal/supply"
)

// wiring puts a cluster's parts together.
type wiring struct {
	*ops.Env
	options Options
	distro  distro.Distribution
	// value returns what a secret in the file refers to.
	value   func(config.Secret) string
	secrecy *model.Secrecy
	prompts *replica.Prompts
}

func wire(cfg *config.Cluster, store *record.Store, options Options) (*ops.Env, error) {
	env := &ops.Env{Config: cfg, Store: store, Log: options.Log, Now: options.Now, SkipUnreachable: options.SkipUnreachable}
	w := wiring{
		Env: env, options: options, distro: registry.Distribution(cfg),
		value: cfg.ReadSecrets(plan.Unknown), secrecy: readSecrecy(cfg, store.Read()),
		prompts: &replica.Prompts{User: options.User},
	}
	env.Rewire = w.rewire
	if err := w.rewire(store.Read().LoginKey); err != nil {
		return nil, err
	}

	env.Copies = &replica.Copies{Config: cfg, Store: store, Prompts: w.prompts, Log: options.Log, Now: options.Now}
	if cfg.Provider.Attaches() {
		env.Attached = &attach.Cluster{Spec: env.Spec, Store: store, Addons: env.Addons, Credentials: registry.AttachedAccess}
		env.Copies.Attached = env.Attached.Holder
	} else {
		env.Copies.Host = func(machine string) host.Conn { return env.Remote.Host(machine) }
		env.Copies.UserOwned = func() bool { return env.Sketch().Provided.UserOwned }
	}
	return env, nil
}

// rewire makes the parts that depend on the state's identity, its bundle or the login key. A restore and a rotation change those.
func (w wiring) rewire(loginKey string) error {
	var logins []ssh.Signer
	for _, key := range append([]string{loginKey}, w.Store.Read().OldLoginKeys()...) {
		login, err := ssh.ParsePrivateKey([]byte(key))
		if err != nil {
			return fmt.Errorf("reading the login key in %s: %w", w.Store.Location(), err)
		}
		logins = append(logins, login)
	}
	if err := w.wireSupply(); err != nil {
		return err
	}
	cfg := w.Config
	w.Spec = &model.Spec{
		Config: cfg, Distro: w.distro, Traits: w.distro.Traits(), Value: w.value, Secrecy: w.secrecy, StateLocation: w.Store.Location(),
		Offline: w.Supply.Source.HoldsImages(), AddonImages: catalog.Images(cfg, w.Supply.Charts),
		ProviderID: func(id, location string) string { return registry.ProviderID(cfg, id, location) },
	}
	w.Addons = &catalog.Catalog{
		Spec: w.Spec, Store: w.Store, Planner: w.options.World.Addons, Charts: w.Supply.Charts, Cloud: registry.CloudCharts(cfg),
		TrustHostKey: func(ctx context.Context, host, fingerprint string) error {
			return w.prompts.TrustHostKey(ctx, host, fingerprint)
		},
	}
	if !cfg.Provider.Attaches() {
		w.wireMachines(logins[0], logins[1:])
	}
	return nil
}

func (w wiring) wireSupply() (err error) {
	w.Supply, err = supply.New(supply.Settings{
		Config: w.Config, Store: w.Store, Edition: w.distro.Traits().Edition, Value: w.value, Now: w.Now,
		Bundle: w.options.Bundle, WritesBundle: w.options.WritesBundle, KeepsCharts: w.options.Write,
	})
	if err == nil && w.options.World.Artifacts != nil {
		w.Supply.Source = w.options.World.Artifacts
	}
	return err
}

func (w wiring) wireMachines(login ssh.Signer, oldLogins []ssh.Signer) {
	w.HangUp()
	traits := w.Spec.Traits
	w.Provider = w.options.World.Provider(infra.Cluster{
		Config: w.Config, UID: w.Store.Read().UID, Login: login, OldLogins: oldLogins, Store: w.Store.Infra(),
		Artifacts: w.Supply.Source, Log: w.Log, User: w.prompts, Now: w.Now, JoinPorts: traits.JoinPorts, ImagesDir: traits.DataDir,
	})
	access := w.options.World.Access(remote.Settings{
		Credentials: credentials(w.Env), APIPort: w.Config.Kubernetes.API.Port, Login: login, OldLogins: oldLogins,
		ProbesNeedCertificate: traits.ProbesNeedCertificate, Log: w.Log,
	})
	w.Remote = &remote.Cluster{Access: access, StartTimeout: traits.StartTimeout}
}

func credentials(env *ops.Env) remote.Credentials {
	return remote.Credentials{Secrets: func() *pki.Secrets { return env.Store.Read().Secrets }, PKI: env.Config.PKI, Now: env.Now}
}

// readSecrecy reads the secrets of the file, and of the one that was last applied.
func readSecrecy(cfg *config.Cluster, st *record.State) *model.Secrecy {
	if st.Applied != nil && bytes.Equal(st.Applied, cfg.Text) {
		return model.NewSecrecy(cfg.SecretValues(), st.Secrets, cfg)
	}
	values := cfg.SecretValues()
	// A file that can no longer be read only means that fewer diffs are shown.
	applied, _ := st.LastApplied(cfg)
	if applied != nil {
		// A secret that has just left the file is often still in its variable or its file.
		values = append(values, applied.SecretValues()...)
	}
	return model.NewSecrecy(values, st.Secrets, applied)
}
