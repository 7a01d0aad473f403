package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"slipway/internal/config"
	"slipway/internal/fail"
)

const (
	schemaFile        = "slipway.schema.json"
	maxStarterWorkers = 100
)

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "init [NAME]",
		Short:   "Write a starter cluster file, and its schema for editors",
		Example: "  slipway init             # asks a few questions\n  slipway init demo --yes  # one node on this computer",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.action(func(ctx context.Context, args []string) error {
			path, err := filepath.Abs(a.file)
			if err != nil {
				return err
			}
			if _, err := os.Lstat(path); err == nil && a.file != "-" {
				return fail.Refused.Errorf("%s already exists", a.file).Then("edit it, or name another with -f")
			}
			starter := config.NewStarter(append(args, filepath.Base(filepath.Dir(path)))[0])
			if _, asks := a.keyboard(); asks && !a.yes {
				if err := a.interview(ctx, &starter); err != nil {
					return err
				}
			}
			if a.file != "-" {
				return a.writeStarter(path, starter)
			}
			text, err := starter.File()
			if err == nil {
				_, err = a.rawOut.Write(text)
			}
			return err
		}),
	}
}

// interview asks each question until it has a valid answer. An empty one takes the default.
func (a *app) interview(ctx context.Context, s *config.Starter) (err error) {
	ask := func(question, fallback string, valid func(string) bool) string {
		for err == nil {
			var answer string
			answer, err = a.ask(ctx, fmt.Sprintf("%s [%s]", question, fallback), "--yes")
			answer = strings.ToLower(cmp.Or(answer, fallback))
			if valid(answer) {
				return answer
			}
			a.say("%q is not one of the possible answers.", answer)
		}
		return fallback
	}
	choose := func(question string, choices ...string) string {
		return ask(question+": "+strings.Join(choices, ", ")+"?", choices[0], func(answer string) bool {
			return slices.Contains(choices, answer)
		})
	}
	s.Name = ask("The cluster's name, in letters, digits and hyphens?", config.StarterName(s.Name), func(name string) bool {
		return config.StarterName(name) == name
	})
	s.Provider = choose("Where the machines come from", config.StarterProviders()...)
	s.Distribution = choose("How Kubernetes is installed", config.StarterDistributions()...)
	s.ControlPlanes, _ = strconv.Atoi(choose("Control planes", "1", "3", "5"))
	s.Workers, _ = strconv.Atoi(ask(fmt.Sprintf("Workers, up to %d? With 0, the control planes run the pods.",
		maxStarterWorkers), "0", func(answer string) bool {
		n, err := strconv.Atoi(answer)
		return err == nil && n >= 0 && n <= maxStarterWorkers
	}))
	return err
}

func (a *app) writeStarter(path string, starter config.Starter) error {
	starter.Schema = schemaFile
	text, err := starter.File()
	if err != nil {
		return err
	}
	schema, err := config.Schema()
	if err == nil {
		err = writeNew(path, text)
	}
	if err != nil {
		return err
	}
	if err := writeNew(filepath.Join(filepath.Dir(path), schemaFile), schema); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	next := "slipway apply"
	if starter.Provider != "local" {
		next = "read and edit it, then slipway plan"
	}
	a.say("Wrote %s. Next: %s", a.file, next)
	return nil
}

func writeNew(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
