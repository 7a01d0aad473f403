package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/rehearsal"
	"slipway/internal/ui"
)

func (a *app) rehearseCommand() *cobra.Command {
	request := rehearsal.Request{Say: a.say, Run: a.execute, Checked: func(check kube.Result) { a.say("%s", checkLine(check)) }}
	command := &cobra.Command{
		Use:   "rehearse",
		Short: "Try the file, a change to it or a backup on a twin in local containers",
		Long: "Build a twin of the cluster in local containers with no way out, check it, and remove it. If the file has changed since\n" +
			"the last apply, the twin is built as it was and then changed while a client writes to it. The real cluster is only asked\n" +
			"whether the state is the newest.",
		Example: "  slipway rehearse\n  slipway rehearse --backup monday.backup --keep",
		Args:    cobra.NoArgs,
		PreRunE: func(command *cobra.Command, _ []string) error {
			if request.Backup.Location == "" && (request.StartWorkloads || command.Flags().Changed("backup")) {
				return fail.Invalid.Errorf("no backup is named").Then("pass --backup FILE")
			}
			return nil
		},
		RunE: a.action(func(ctx context.Context, _ []string) (err error) {
			if request.Backup, err = a.backupSource(request.Backup.Location); err != nil {
				return err
			}
			if request.File, err = a.load(); err != nil {
				return err
			}
			if request.Options, err = a.complete(cluster.Options{UsesArtifacts: true}); err != nil {
				return err
			}
			report, err := rehearsal.Run(ctx, request)
			if report == nil {
				return err
			}
			return errors.Join(err, a.report(report, func() { a.printRehearsal(report) }))
		}),
	}
	flags := command.Flags()
	flags.StringVar(&request.Backup.Location, "backup", "", "restore this backup, or a folder's newest, into the twin, and count what it holds")
	flags.BoolVar(&request.StartWorkloads, "start-workloads", false, "let the backup's pods start, and check the twin")
	flags.BoolVar(&request.Fresh, "fresh", false, "ignore the cluster's state, and build the twin from the file as it is")
	flags.BoolVar(&request.Keep, "keep", false, "leave the twin up, until slipway destroy or the next rehearsal")
	return command
}

func (a *app) printRehearsal(report *rehearsal.Report) {
	if len(report.NotImitated) > 0 {
		a.print("\nNot imitated:\n  %s", strings.Join(report.NotImitated, "\n  "))
	}
	for _, stage := range report.Stages {
		a.print("\nThe %s ran %s in %.1f s.", stage.Name, ui.Count(len(stage.Steps), "step"), stage.Seconds)
		if stage.Name == rehearsal.Change {
			for _, step := range stage.Steps {
				a.print("%7.1f s  %s", step.Seconds, step.ID)
			}
		}
		if len(stage.Removes) > 0 {
			a.print("It deleted %s.", strings.Join(stage.Removes, ", "))
		}
		for _, warning := range stage.Warnings {
			a.print("Warning: %s", warning)
		}
	}
	if w := report.Writes; w != nil {
		a.print("Of %s, %d lost. The longest gap between two was %.1f s.", ui.Count(w.Acknowledged, "acknowledged write"), w.Lost, w.LongestGap)
	}
	if b := report.Backup; b != nil {
		if !b.Taken.IsZero() {
			a.print("The backup %s was taken at %s.", b.Location, b.Taken.Format(time.RFC3339))
		}
		for _, kind := range slices.Sorted(maps.Keys(b.Objects)) {
			a.print("%7d  %s", b.Objects[kind], kind)
		}
		if len(b.Unlisted) > 0 {
			a.print("Not counted, since the API would not list them: %s.", strings.Join(b.Unlisted, ", "))
		}
		a.print("Every Secret decrypts (%d).", b.Secrets)
	}
	if report.Twin != "" {
		a.print("\nThe twin is still up. To use or destroy it, pass: --workspace= -f %s", report.Twin)
	}
	if report.OK {
		a.print("\nThe rehearsal of %s passed.", report.Cluster)
	}
}
