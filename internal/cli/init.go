package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"slipway/internal/config"
	"slipway/internal/fail"
)

const schemaFile = "slipway.schema.json"

func (a *app) initCommand() *cobra.Command {
	var choices initChoices
	command := &cobra.Command{
		Use:   "init [NAME]",
		Short: "Write a starter cluster file, its schema for editors, and a .gitignore",
		Example: "  slipway init             # asks a few questions\n" +
			"  slipway init demo --yes  # one node on this computer\n" +
			"  slipway init prod --yes --control-plane ops@10.0.0.1 --worker ops@10.0.0.2,ops@10.0.0.3",
		Args: cobra.MaximumNArgs(1),
		RunE: a.action(func(ctx context.Context, args []string) error {
			path, err := filepath.Abs(a.file)
			if err != nil {
				return err
			}
			if _, err := os.Lstat(path); err == nil && a.file != "-" {
				return fail.Refused.Errorf("%s already exists", a.file).Then("edit it, or name another with -f")
			}
			choices.name = append(args, filepath.Base(filepath.Dir(path)))[0]
			if err := choices.checkFlags(); err != nil {
				return err
			}
			if _, asks := a.keyboard(); asks && !a.yes {
				if err := a.interview(ctx, &choices); err != nil {
					return err
				}
			}
			starter, err := choices.starter()
			if err != nil {
				return err
			}
			return a.writeStarter(path, starter)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&choices.provider, "provider", "", "where the machines come from: "+strings.Join(config.StarterProviders(), ", "))
	flags.StringVar(&choices.distribution, "distribution", "", "how Kubernetes is installed: "+strings.Join(config.StarterDistributions(), ", "))
	flags.StringSliceVar(&choices.controlPlanes, "control-plane", nil, "a host of yours for a control plane, as [USER@]ADDRESS[:PORT] (repeatable)")
	flags.StringSliceVar(&choices.workers, "worker", nil, "a host of yours for a worker (repeatable)")
	flags.StringVar(&choices.bastion, "bastion", "", "the host through which those are reached")
	flags.StringVar(&choices.key, "ssh-key", "", "the private key for those hosts (default: ssh_config's and the agent's)")
	return command
}

// writeStarter writes the cluster file, its schema and the rules for Git. It writes nothing unless the file is valid.
func (a *app) writeStarter(path string, starter config.Starter) error {
	if a.file != "-" {
		starter.Schema = schemaFile
	}
	text, err := starter.File()
	if err != nil {
		return err
	}
	folder := filepath.Dir(path)
	written, err := config.Parse(text, config.Source{Name: a.file, Dir: folder})
	if err != nil {
		return fail.Invalid.Errorf("these choices would not make a valid file: %s", fail.Headline(err)).Then("run init again with others")
	}
	if written.Name != config.StarterName(starter.Name) {
		a.say("The cluster is called %s, since some clouds refuse a longer name.", written.Name)
	}
	if a.file == "-" {
		_, err = a.rawOut.Write(text)
		return err
	}
	schema, err := config.Schema()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	// The cluster file comes last, since init does not run again once that exists.
	if err := writeNew(filepath.Join(folder, schemaFile), schema); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	if err := extendGitignore(folder); err != nil {
		a.say("warning: %v", err)
	}
	if err := writeNew(path, text); err != nil {
		return err
	}
	if needed := starter.Credentials(); needed != "" {
		a.say("Wrote %s, which needs %s. Next: %s, which shows the price", a.file, needed, a.commandLine("plan"))
	} else {
		a.say("Wrote %s. Next: %s", a.file, a.commandLine("apply"))
	}
	return a.report(pathResult{a.file}, func() {})
}

func writeNew(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
