package cli

import (
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"slipway/internal/fail"
	"slipway/internal/state"
)

func (a *app) identityCommand() *cobra.Command {
	var path string
	command := &cobra.Command{
		Use:   "identity",
		Short: "Print your identity's public key, making the identity if you have none",
		Long: "Print the public key of the identity that decrypts your clusters' states, for state.recipients.\n" +
			"That is $SLIPWAY_IDENTITY, or else the one in your config folder, which is made if it is not there.",
		Example: "  slipway identity\n  slipway identity --out ci.identity   # another one, for CI",
		Args:    cobra.NoArgs,
	}
	command.RunE = a.action(func(context.Context, []string) (err error) {
		var identity state.PublicIdentity
		switch {
		case !command.Flags().Changed("out"):
			identity, err = state.OwnIdentity(a.keyring)
		case path == "" || path == "-":
			err = fail.Invalid.Errorf("--out names no file").Then("give the path of a new file")
		default:
			identity, err = state.NewIdentity(path)
		}
		if err != nil {
			return err
		}
		if path != "" {
			a.say("Wrote a new identity to %s. To use it, set SLIPWAY_IDENTITY to that path or to the file's text.", path)
		}
		return a.report(identity, func() { a.print("%s", identity.PublicKey) })
	})
	command.Flags().StringVar(&path, "out", "", "make a separate identity in this new file")
	return command
}

// newKeyring returns a keyring that asks on the terminal.
func (a *app) newKeyring(ctx context.Context) *state.Keyring {
	return &state.Keyring{Ask: func(file string) (string, error) {
		if absolute, err := filepath.Abs(file); err == nil && file != "SLIPWAY_IDENTITY" {
			file = absolute
		}
		question := "Passphrase for " + file + ":"
		passphrase, err := user{a}.Password(ctx, question)
		if err == nil {
			a.passphrases.Store(question, passphrase)
		}
		return passphrase, err
	}}
}

// sayIfIdentityWasMade runs after every command, since even one that fails may have encrypted a state to a new identity.
func (a *app) sayIfIdentityWasMade() {
	if path := a.keyring.Created(); path != "" {
		a.say("\nslipway made an identity for you: %s\n"+
			"Keep a copy of it, in a password manager for example. No state or backup of yours can be decrypted without it.", path)
	}
}
