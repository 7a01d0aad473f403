package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"slipway/internal/config"
	"slipway/internal/fail"
)

const schemaFile = "slipway.schema.json"

// initChoices are the answers to init's questions, from its flags or from the terminal. An empty one has not been given.
type initChoices struct {
	name, provider, distribution string
	controlPlanes, workers       []string
	bastion, key                 string
	// These two are for the providers that make machines.
	controlPlaneCount, workerCount int
}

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

// checkFlags refuses unknown and contradictory flags. Hosts imply the ssh provider.
func (c *initChoices) checkFlags() error {
	c.provider, c.distribution = strings.ToLower(c.provider), strings.ToLower(c.distribution)
	if len(c.controlPlanes) > 0 || len(c.workers) > 0 || c.bastion != "" || c.key != "" {
		if c.provider = cmp.Or(c.provider, "ssh"); c.provider != "ssh" {
			return fail.Invalid.Errorf("only the ssh provider takes hosts of your own").
				Then("leave out --provider, or else --control-plane, --worker, --bastion and --ssh-key")
		}
	}
	if known := config.StarterProviders(); c.provider != "" && !slices.Contains(known, c.provider) {
		return fail.Invalid.Errorf("init has no provider %q", c.provider).Then("use one of %s", strings.Join(known, ", "))
	}
	if known := config.StarterDistributions(); c.distribution != "" && !slices.Contains(known, c.distribution) {
		return fail.Invalid.Errorf("there is no distribution %q", c.distribution).Then("use one of %s", strings.Join(known, ", "))
	}
	return nil
}

// starter fills in the defaults, and reads the hosts.
func (c *initChoices) starter() (config.Starter, error) {
	s := config.NewStarter(c.name)
	s.Provider = cmp.Or(c.provider, s.Provider)
	s.Distribution = cmp.Or(c.distribution, s.Distribution)
	s.ControlPlanes = cmp.Or(c.controlPlaneCount, s.ControlPlanes)
	s.Workers = c.workerCount
	if s.Provider != "ssh" {
		return s, nil
	}
	if len(c.controlPlanes) == 0 {
		return s, fail.Invalid.Errorf("the ssh provider needs a host for the control plane").Then("add --control-plane USER@ADDRESS")
	}
	var problems [4]error
	s.ControlPlaneHosts, problems[0] = parseLogins(c.controlPlanes)
	s.WorkerHosts, problems[1] = parseLogins(c.workers)
	s.Key, problems[2] = keyPath(c.key)
	if c.bastion != "" {
		s.Bastion = new(config.Host)
		*s.Bastion, problems[3] = config.ParseLogin(c.bastion)
	}
	if err := errors.Join(problems[:]...); err != nil {
		return s, fail.Invalid.Errorf("%w", err).Then("correct that, and run init again")
	}
	return s, nil
}

func parseLogins(texts []string) (hosts []config.Host, _ error) {
	for _, text := range texts {
		host, err := config.ParseLogin(strings.TrimSpace(text))
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

// keyPath returns a key's path as the file should have it: valid from any folder, and under ~ if teammates may have theirs there too.
func keyPath(given string) (string, error) {
	if given == "" {
		return "", nil
	}
	home, _ := os.UserHomeDir()
	if rest, inHome := strings.CutPrefix(given, "~/"); inHome {
		given = filepath.Join(home, rest)
	}
	path, err := filepath.Abs(given)
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		// What fails as a path may be the key itself.
		return "", errors.New("the key's file was not found")
	}
	if inHome, err := filepath.Rel(home, path); err == nil && filepath.IsLocal(inHome) {
		return "~/" + filepath.ToSlash(inHome), nil
	}
	return path, nil
}

// writeStarter writes nothing unless the file is valid.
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
