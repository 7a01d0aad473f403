package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"gotest.tools/v3/assert"
)

func TestEveryCommandHasAnExampleOfItself(t *testing.T) {
	root := new(app).rootCommand()
	addCompletion(root)
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		assert.Check(t, strings.Contains(command.Example, command.CommandPath()), "%s has no example", command.CommandPath())
		for _, child := range command.Commands() {
			visit(child)
		}
	}
	visit(root)
}
