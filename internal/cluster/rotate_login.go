package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

const loginAgain = "fix the cause, then run slipway rotate login-key again"

// loginRotation is an unfinished replacement of slipway's SSH login key. At most one field is set.
type loginRotation struct {
	// Next is the new private key, until every machine has been seen to accept it.
	Next string `json:"next,omitempty"`
	// Retired is the old public key, from then until no machine accepts it.
	Retired string `json:"retired,omitempty"`
}

// PlanLoginRotation returns the steps that replace slipway's SSH login key, from where an earlier run stopped.
// At every moment, the key in the state opens every machine.
func (c *Cluster) PlanLoginRotation(ctx context.Context) (*plan.Plan, error) {
	if err := cmp.Or(c.refuseMidRestore(), c.mustExist()); err != nil {
		return nil, err
	}
	layout, err := c.observe(ctx)
	if err != nil {
		return nil, err
	}
	warnings := c.reviewWorkers(ctx, layout)
	machines, err := c.machinesWithLoginKey(ctx, layout)
	if err != nil {
		return nil, err
	}
	result := &plan.Plan{Cluster: c.Name(), Warnings: append(warnings, "user data that was printed earlier names the old key, so print it again")}
	if c.config.Provider.Cloud() != nil {
		result.Warnings = append(result.Warnings, "run slipway apply afterwards, which registers the new key with the cloud")
	}
	if c.ledger.read().LoginRotation.Retired == "" {
		result.AddStage("trust", c.newLoginKeyStep())
		result.AddStage("trust", c.loginSteps(machines, plan.Create, "accept the new login key too", c.allowNextLogin)...)
		result.AddStage("switch", c.switchLoginStep(machines))
	}
	// The copies come first, so that recover never finds a key that has been revoked.
	result.AddStage("drop", plan.Step{
		ID: earlyCopyStep, Summary: "copy the state to the control planes", Next: loginAgain, Run: c.swapRecordedCopies,
		Changes: []plan.Change{{Action: plan.Update, Subject: node.CopyPath}},
	})
	result.AddStage("drop", c.loginSteps(machines, plan.Delete, "accept only the new login key", c.revokeRetiredLogin)...)
	result.AddStage("drop", plan.Step{
		ID: "cluster/rotated", Summary: "record that the rotation has finished", Next: loginAgain,
		Changes: []plan.Change{{Action: plan.Update, Subject: "state"}},
		Run: func(ctx context.Context) error {
			return c.ledger.write(ctx, func(r *record) { r.LoginRotation = loginRotation{} })
		},
	})
	return result, result.Seal()
}

// machinesWithLoginKey lists those that slipway made or adopted, and refuses unless all answer. The user's own hosts take the user's key.
func (c *Cluster) machinesWithLoginKey(ctx context.Context, layout *infra.Layout) ([]string, error) {
	r := c.ledger.read()
	names := slices.Sorted(maps.Keys(c.adopted))
	for _, name := range names {
		if _, recorded := r.Nodes[name]; !recorded {
			return nil, fail.Refused.Errorf("%s has joined by itself with the old key, and is not adopted yet", name).
				Then("run slipway apply, which adopts it, and then slipway rotate login-key")
		}
	}
	if !layout.UserOwned {
		names = slices.AppendSeq(names, maps.Keys(r.Infra.Machines))
	}
	if r.Infra.Bastion.ID != "" {
		names = append(names, infra.Bastion)
	}
	slices.Sort(names)
	var away []string
	for i, silent := range c.silent(ctx, names) {
		if silent {
			away = append(away, names[i])
		}
	}
	if len(away) > 0 {
		return nil, fail.Refused.Errorf("slipway cannot log in to %s, where the old key would stay", strings.Join(away, ", ")).
			Then("see slipway status, and bring each back or remove it")
	}
	return names, nil
}

func (c *Cluster) newLoginKeyStep() plan.Step {
	return plan.Step{
		ID: recordStep, Summary: "save the encrypted state", Next: loginAgain,
		Changes: []plan.Change{{Action: plan.Create, Subject: "SSH login key"}},
		Run: func(ctx context.Context) error {
			key, err := pki.NewSSHKey()
			if err != nil {
				return err
			}
			return c.ledger.write(ctx, func(r *record) { r.LoginRotation.Next = cmp.Or(r.LoginRotation.Next, key) })
		},
	}
}

func (c *Cluster) loginSteps(machines []string, action plan.Action, summary string, work func(context.Context, host.Conn) error) []plan.Step {
	var steps []plan.Step
	for _, name := range machines {
		steps = append(steps, plan.Step{
			ID: nodeStep(name, "login"), Node: name, Summary: summary, Next: loginAgain,
			Changes: []plan.Change{{Action: action, Subject: "authorized key"}},
			Run:     func(ctx context.Context) error { return work(ctx, c.conn(name)) },
		})
	}
	return steps
}

func (c *Cluster) nextLogin() (ssh.Signer, error) {
	return ssh.ParsePrivateKey([]byte(c.ledger.read().LoginRotation.Next))
}

func (c *Cluster) allowNextLogin(ctx context.Context, conn host.Conn) error {
	next, err := c.nextLogin()
	if err != nil {
		return err
	}
	return node.AllowLogin(ctx, conn, host.KeyLine(c.login.PublicKey()), host.KeyLine(next.PublicKey()))
}

func (c *Cluster) revokeRetiredLogin(ctx context.Context, conn host.Conn) error {
	return node.RevokeLogin(ctx, conn, c.ledger.read().LoginRotation.Retired)
}

// switchLoginStep logs in to every machine anew with the next key, and only then makes that the state's.
func (c *Cluster) switchLoginStep(machines []string) plan.Step {
	return plan.Step{
		ID: recordStep, Summary: "log in with the new key, and save it as slipway's", Next: loginAgain,
		Changes: []plan.Change{{Action: plan.Update, Subject: "SSH login key"}},
		Run: func(ctx context.Context) error {
			next, err := c.nextLogin()
			if err != nil {
				return err
			}
			retired := host.KeyLine(c.login.PublicKey())
			c.login = next
			c.Refresh()
			if _, err := c.observe(ctx); err != nil {
				return err
			}
			err = each(machines, func(name string) error {
				if err := c.awaitLogin(ctx, name, runningLoginLimit); err != nil {
					return fmt.Errorf("%s does not accept the new key: %s", name, headline(err))
				}
				return nil
			})
			if err != nil {
				return err
			}
			return c.ledger.write(ctx, func(r *record) {
				r.LoginKey, r.LoginRotation = r.LoginRotation.Next, loginRotation{Retired: retired}
			})
		},
	}
}

func (c *Cluster) swapRecordedCopies(ctx context.Context) error {
	recorded, err := c.recordedCopies(ctx)
	if err != nil {
		return err
	}
	return errors.Join(firstThenRest(recorded, func(rc *remoteCopy) error { return c.swapCopy(ctx, rc) })...)
}

func (r *record) loginRotationWarnings() []string {
	if r.LoginRotation == (loginRotation{}) {
		return nil
	}
	return []string{"the rotation of the SSH login key has stopped, so the old key may still work; slipway rotate login-key finishes it"}
}
