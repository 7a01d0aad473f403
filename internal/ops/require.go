package ops

import (
	"cmp"
	"errors"
	"time"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/lifecycle"
	"slipway/internal/pki"
	"slipway/internal/state"
)

// Validate checks what the file refers to: its secrets, its CAs and its recipients.
func Validate(cfg *config.Cluster, now time.Time) error {
	err := cfg.CheckSecrets()
	if err == nil {
		err = pki.CheckOwnCAs(cfg.PKI, nil, now)
	}
	_, keysErr := cfg.PublicKeys()
	return errors.Join(err, keysErr, state.CheckRecipients(cfg.State))
}

// RequireValid is Validate for this cluster's file.
func (e *Env) RequireValid() error { return Validate(e.Config, e.Now()) }

// RequireCreated refuses a cluster whose first apply did not get as far as its keys and machines.
func (e *Env) RequireCreated() error {
	st := e.Store.Read()
	switch {
	case st.Created():
		return nil
	case e.Config.Provider.Cloud() != nil && len(st.Infra.Machines) > 0:
		return fail.Failed.Errorf("cluster %s is only partly created, and what exists may cost money", e.Config.Name).
			Then("run slipway apply to finish it, or slipway destroy")
	}
	return fail.Failed.Errorf("cluster %s has not been created (state: %s)", e.Config.Name, e.Store.Location()).
		Then("run slipway apply to create it; if it exists, check -f and --workspace, then fetch its state or run slipway recover")
}

// RequireNotRestoring refuses a cluster whose restore has begun and not finished.
func (e *Env) RequireNotRestoring() error {
	return lifecycle.CheckNotRestoring(e.Config.Name, e.Store.Read())
}

// RequireOperable refuses a cluster that has not been created, or is being restored.
func (e *Env) RequireOperable() error { return cmp.Or(e.RequireNotRestoring(), e.RequireCreated()) }
