package cli

import (
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is what the Go toolchain stamped into the binary.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

type versionResult struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print slipway's version",
		Example: "  slipway version -o json",
		Args:    cobra.NoArgs,
		RunE: a.action(func(context.Context, []string) error {
			result := versionResult{version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return a.report(result, func() { a.print("slipway %s (%s, %s)", result.Version, result.Go, result.Platform) })
		}),
	}
}
