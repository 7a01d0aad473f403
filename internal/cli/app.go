package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/redact"
	"slipway/internal/state"
	"slipway/internal/ui"
	"slipway/internal/wait"
)

const (
	defaultFile    = "slipway.yaml"
	defaultTimeout = time.Hour
)

// app holds the streams and the global flags of one run.
type app struct {
	stdin io.Reader
	// out takes results and progress takes all else. Both redact; rawOut and rawErr do not.
	out, progress  *ui.Terminal
	rawOut, rawErr io.Writer
	// stdout is the stream itself, for a shell or a child process that may need the terminal.
	stdout io.Writer

	file, workspace, bundle, format string
	yes, verbose, acceptNewHostKeys bool
	timeout                         time.Duration
	// revert allows a plan that goes back to an earlier cluster file.
	revert bool
	// skipUnreachable lets a plan go on without nodes that do not answer.
	skipUnreachable bool
	keyring         *state.Keyring
	// passphrases holds what was typed to unlock the identity, by its question.
	passphrases sync.Map
	// cluster is the one that the command has opened, if any.
	cluster *cluster.Cluster
	// started is set once the command line has been accepted.
	started bool
	root    *cobra.Command

	// failsInJSON is set if -o json is on the command line, even if that cannot be accepted.
	failsInJSON bool
	// result is the JSON that report holds until the command ends.
	result []byte
	// lentStdout is set once another program has been given standard output.
	lentStdout bool
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "slipway",
		Short:         "Create a Kubernetes cluster from one file, and operate it",
		Example:       "  slipway init\n  slipway apply\n  slipway kubeconfig --merge",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.file, "file", "f", defaultFile, "the cluster file, or - for standard input")
	flags.StringVar(&a.workspace, "workspace", os.Getenv("SLIPWAY_WORKSPACE"),
		"work on the separate cluster NAME-WORKSPACE ($SLIPWAY_WORKSPACE)")
	flags.StringVar(&a.bundle, "bundle", os.Getenv("SLIPWAY_BUNDLE"),
		"take artifacts from this bundle instead of downloading ($SLIPWAY_BUNDLE)")
	flags.StringVarP(&a.format, "output", "o", "text", "the form of the result: text or json, or markdown for plan")
	flags.BoolVarP(&a.yes, "yes", "y", false, "go ahead without asking")
	flags.BoolVar(&a.acceptNewHostKeys, "accept-new-host-keys", false, "trust the key of an unknown host; a changed key is still refused")
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "show every change and every command")
	flags.DurationVar(&a.timeout, "timeout", defaultTimeout, "give up after this long; above the default, the waits for boots, services and pods grow in proportion")

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"The file:", []*cobra.Command{a.initCommand(), a.validateCommand(), a.schemaCommand(), a.renderCommand()}},
		{
			"Change a cluster:",
			[]*cobra.Command{
				a.planCommand(), a.rehearseCommand(), a.applyCommand(), a.replaceCommand(), a.rebootCommand(),
				a.rotateCommand(), a.destroyCommand(), a.joinTokenCommand(), a.userDataCommand(),
			},
		},
		{"Back up and restore:", []*cobra.Command{a.backupCommand(), a.restoreCommand(), a.recoverCommand(), a.unlockCommand()}},
		{
			"Use a cluster:",
			[]*cobra.Command{
				a.statusCommand(), a.checkCommand(), a.kubeconfigCommand(), a.tunnelCommand(), a.outputCommand(),
				a.sshCommand(), a.certsCommand(), a.logsCommand(),
			},
		},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.identityCommand(), a.bundleCommand(), a.versionCommand())
	return root
}

// addCompletion adds cobra's command, which by itself answers an unknown shell with help and success.
// It binds the root's output, so that must be set first.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	if command, _, err := root.Find([]string{"completion"}); err == nil {
		command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
		command.Example = "  source <(slipway completion bash)"
		for _, shell := range command.Commands() {
			shell.Example = fmt.Sprintf("  slipway completion %s > slipway.%[1]s", shell.Name())
		}
	}
}

// requireOut adds --out. An empty value, as from an unset variable, would mean the working directory.
func requireOut(command *cobra.Command, dir *string, usage string) {
	command.Flags().StringVar(dir, "out", "", usage)
	_ = command.MarkFlagRequired("out")
	command.Args = cobra.MatchAll(command.Args, func(command *cobra.Command, _ []string) error {
		if *dir == "" && command.Flags().Changed("out") {
			return errors.New("--out names no folder")
		}
		return nil
	})
}

// action checks the global flags and runs work under --timeout.
func (a *app) action(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		a.format = strings.ToLower(a.format)
		known := a.format == "text" || a.format == "json" || (a.format == "markdown" && command.Name() == "plan")
		if !known {
			return fail.Invalid.Errorf("unknown output form %q", a.format).Then("use -o text or -o json; plan also takes -o markdown")
		}
		if a.timeout <= 0 {
			return fail.Invalid.Errorf("--timeout %s leaves no time", a.timeout).Then("give a duration such as 20m")
		}
		a.started = true
		ranOut := fmt.Errorf("--timeout %s ran out (%w)", a.timeout, context.DeadlineExceeded)
		ctx, cancel := context.WithTimeoutCause(command.Context(), a.timeout, ranOut)
		defer cancel()
		a.keyring = a.newKeyring(ctx)
		defer a.sayIfIdentityWasMade()
		return work(wait.WithStretch(ctx, float64(a.timeout)/float64(defaultTimeout)), args)
	}
}

// onCluster is an action on the cluster that the file describes.
func (a *app) onCluster(options cluster.Options, work func(context.Context, *cluster.Cluster, []string) error) func(*cobra.Command, []string) error {
	return a.action(func(ctx context.Context, args []string) error {
		cfg, err := a.load()
		if err != nil {
			return err
		}
		c, err := a.open(ctx, cfg, options)
		if err != nil {
			return err
		}
		defer func() {
			c.Close()
			if err := c.UnlockError(); err != nil {
				a.say("warning: %v", err)
			}
		}()
		if err := c.CheckState(ctx); err != nil {
			return err
		}
		a.cluster = c
		return work(ctx, c, args)
	})
}

// load reads the file, and from then on keeps its secrets out of progress and errors.
func (a *app) load() (*config.Cluster, error) {
	cfg, err := config.Load(a.file, a.stdin, a.workspace)
	if err != nil {
		return nil, err
	}
	a.progress.Hide(redact.NewSecrets(cfg.SecretValues()))
	return cfg, nil
}

func (a *app) open(ctx context.Context, cfg *config.Cluster, options cluster.Options) (*cluster.Cluster, error) {
	options, err := a.complete(options)
	if err != nil {
		return nil, err
	}
	c, err := cluster.Open(ctx, cfg, options)
	if err != nil {
		return nil, err
	}
	// Errors and debug logs quote machines and other programs, which may also repeat the state's keys or a former secret.
	a.progress.Hide(c.Secrets())
	return c, nil
}

// complete adds what the global flags say.
func (a *app) complete(options cluster.Options) (cluster.Options, error) {
	options.Log = a.logger()
	options.Now = time.Now
	options.User = user{a}
	options.Keyring = a.keyring
	options.SkipUnreachable = a.skipUnreachable
	if options.UsesArtifacts {
		// Read as a path, a URL loses a slash, and its password would no longer be recognised and hidden.
		if strings.Contains(a.bundle, "://") {
			return options, fail.Invalid.Errorf("a bundle is a folder, not a URL").Then("download it, and give --bundle its path")
		}
		options.Bundle = a.bundle
	}
	return options, nil
}

// say writes a line of progress or advice.
func (a *app) say(format string, args ...any) { _, _ = fmt.Fprintf(a.progress, format+"\n", args...) }

// print writes a line of the result.
func (a *app) print(format string, args ...any) { _, _ = fmt.Fprintf(a.out, format+"\n", args...) }

// report holds the result for the JSON document if that was asked for, and otherwise calls text.
func (a *app) report(result any, text func()) error {
	if a.format != "json" {
		text()
		return a.out.Err()
	}
	return a.holdJSON(result)
}
