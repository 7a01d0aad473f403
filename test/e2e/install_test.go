//go:build e2e

package e2e

import (
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// TestInstall has a new user follow the quick start with each form of the program.
func TestInstall(t *testing.T) {
	runsIn(t, exhaustive, needPackages)
	folder := harness.Tool(t, "SLIPWAY_PACKAGES")
	for route, install := range map[string]string{
		"go install": `cp "$0"/go/bin/slipway usr/bin`,
		"archive":    `tar -xzf "$0"/slipway_*_linux_$1.tar.gz -C usr/bin slipway`,
		"deb":        `mkdir -p var/lib/dpkg && dpkg --root "$HOME" --log /dev/null --install "$0"/slipway_*_linux_$1.deb`,
	} {
		t.Run(route, func(t *testing.T) {
			user := harness.NewUser(t)
			user.Run(t, "sh", "-ec", "mkdir -p usr/bin && "+install, folder, runtime.GOARCH).OK(t)
			_, kubectl := harness.Bundled(t, kubernetes, "kubectl")
			user.Run(t, "install", kubectl, "usr/bin/kubectl").OK(t)
			user.Env = append(user.Env, "PATH="+user.Path("usr/bin")+":"+os.Getenv("PATH"))
			t.Cleanup(func() { user.Slipway(t, "destroy", "-f", "demo/slipway.yaml", "--confirm", "demo") })
			// The commands would ask, and nobody is there.
			script := `slipway() { command slipway --yes "$@"; }` + "\n" + shellBlocks(t, "docs/quickstart.md")
			out := user.Run(t, "sh", "-exc", script).Expect(t, 0).Output()
			assert.Check(t, !strings.Contains(out, "the edits since"), "the file is as it was applied")
			t.Log(user.Run(t, "sh", "-c", "slipway version").OK(t))
			for _, pattern := range []string{`Cluster demo is ready`, `ok +dns`, `node-1 +Ready`, `The rehearsal of demo passed`, `Cluster demo is destroyed`} {
				assert.Check(t, cmp.Regexp(pattern, out))
			}
			assert.Check(t, cmp.Len((&harness.Cluster{User: user, Name: "demo"}).Remaining(t, harness.Footprint{}), 0))
		})
	}
}

func shellBlocks(t *testing.T, page string) (script string) {
	text, err := os.ReadFile(page)
	assert.NilError(t, err)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		script += block[1]
	}
	assert.Assert(t, strings.Contains(script, "slipway apply"))
	return script
}
