//go:build linux

package base

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestLocksmithHoldLeavesTheHostsOwnSettings(t *testing.T) {
	const theirs = "GROUP=beta\nREBOOT_STRATEGY=off\nREBOOT_STRATEGY=etcd-lock"
	path := filepath.Join(t.TempDir(), "update.conf")
	assert.NilError(t, os.WriteFile(path, []byte(theirs), 0o600))
	after := func(verb, system string) string {
		fake := "systemctl() { [ $1 = is-system-running ] && echo " + system + "; }\n"
		out, err := exec.CommandContext(t.Context(), "sh", "-c", fake+locksmithScript, "sh", verb, path).CombinedOutput()
		assert.NilError(t, err, "%s", out)
		content, err := os.ReadFile(path)
		assert.NilError(t, err)
		return string(content)
	}
	held := after("hold", "running")
	assert.Assert(t, strings.HasPrefix(held, theirs+"\n") && strings.HasSuffix(held, "\nREBOOT_STRATEGY=off\n"), held)
	assert.Equal(t, after("hold", "starting"), held)
	assert.Equal(t, after("release", "stopping"), held)
	assert.Equal(t, after("release", "running"), theirs+"\n")
}
