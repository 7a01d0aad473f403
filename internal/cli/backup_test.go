package cli_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"gotest.tools/v3/assert"

	"slipway/test/s3store"
)

// TestStoredBackupScript has a user with no cluster file and no state work with the last release's backup.
func TestStoredBackupScript(t *testing.T) {
	released, err := filepath.Abs("../cluster/testdata/formats/0.1")
	assert.NilError(t, err)
	content, err := os.ReadFile(filepath.Join(released, "cluster.backup"))
	assert.NilError(t, err)
	store := s3store.Start(t)
	store.Do(t, http.MethodPut, "old%20backups/cluster.backup", string(content))
	team := teamEnv(t, store)
	testscript.Run(t, testscript.Params{
		Files: []string{"testdata/stored_backup.txtar"},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, team...)
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("ENGINE_DIR", env.WorkDir)
			env.Setenv("RELEASED", released)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "follow": follow},
	})
}
