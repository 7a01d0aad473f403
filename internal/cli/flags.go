package cli

import (
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"slipway/internal/fail"
)

// flagsOf returns a set for looking at a command line before cobra does.
func flagsOf(command *cobra.Command) *pflag.FlagSet {
	flags := pflag.NewFlagSet(command.Name(), pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.AddFlagSet(command.LocalFlags())
	flags.AddFlagSet(command.InheritedFlags())
	return flags
}

// asksForJSON looks for -o json past any mistake in the command line, where cobra would stop.
func asksForJSON(root *cobra.Command, args []string) (asks bool) {
	// For an unknown command, Find returns the root.
	command, rest, _ := root.Find(args)
	isMalformed := func(arg string) bool { return strings.HasPrefix(arg, "---") || strings.HasPrefix(arg, "--=") }
	flags := flagsOf(command)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	_ = flags.ParseAll(slices.DeleteFunc(slices.Clone(rest), isMalformed), func(flag *pflag.Flag, value string) error {
		asks = asks || flag.Name == "output" && strings.EqualFold(value, "json")
		return nil
	})
	return asks
}

// refuseRepeatedFlags refuses a flag that takes one value and is given two, since pflag would keep only the last.
// It sets no flag, and leaves every other mistake in the command line for cobra to report.
func refuseRepeatedFlags(root *cobra.Command, args []string) error {
	command, rest, err := root.Find(args)
	if err != nil {
		return nil
	}
	var repeated *pflag.Flag
	given := map[*pflag.Flag]string{}
	_ = flagsOf(command).ParseAll(rest, func(flag *pflag.Flag, value string) error {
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
