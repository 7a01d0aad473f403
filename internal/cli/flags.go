package cli

import (
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"slipway/internal/fail"
)

// refuseRepeatedFlags refuses a flag that takes one value and is given two, since pflag would keep only the last.
// It sets no flag, and leaves every other mistake in the command line for cobra to report.
func refuseRepeatedFlags(root *cobra.Command, args []string) error {
	command, rest, err := root.Find(args)
	if err != nil {
		return nil
	}
	flags := pflag.NewFlagSet(command.Name(), pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.AddFlagSet(command.LocalFlags())
	flags.AddFlagSet(command.InheritedFlags())

	var repeated *pflag.Flag
	given := map[*pflag.Flag]string{}
	_ = flags.ParseAll(rest, func(flag *pflag.Flag, value string) error {
		_, takesSeveral := flag.Value.(pflag.SliceValue)
		earlier, seen := given[flag]
		if seen && earlier != value && !takesSeveral {
			repeated = flag
		}
		given[flag] = value
		return nil
	})
	if repeated == nil {
		return nil
	}
	name := "--" + repeated.Name
	if repeated.Shorthand != "" {
		name += " (-" + repeated.Shorthand + ")"
	}
	problem := fail.Invalid.Errorf("%s takes one value, and is given different ones", name)
	if repeated.Name == "file" {
		return problem.Then("give one cluster file; slipway does not merge files")
	}
	return problem.Then("give it once")
}
