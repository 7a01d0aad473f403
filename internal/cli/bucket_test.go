package cli_test

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"filippo.io/age"
	"github.com/rogpeppe/go-internal/testscript"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/s3store"
)

const inBucket = "apiVersion: slipway/v1\nname: demo\nprovider: {local: {}}\nstate: {s3: {bucket: clusters}}\n"

// teamEnv is what every member of a team has in common.
func teamEnv(t *testing.T, store *s3store.Store) (env []string) {
	identity, err := age.GenerateX25519Identity()
	assert.NilError(t, err)
	for name, value := range s3store.Env() {
		env = append(env, name+"="+value)
	}
	return append(env, "AWS_ENDPOINT_URL_S3="+store.URL, "SLIPWAY_IDENTITY="+identity.String(), "SLIPWAY_BUNDLE="+fakeBundle(t))
}

func TestBucketScript(t *testing.T) {
	store := s3store.Start(t)
	team := teamEnv(t, store)
	testscript.Run(t, testscript.Params{
		Files: []string{"testdata/bucket.txtar"},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, team...)
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("ENGINE_DIR", env.WorkDir)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits,
			// bucket keys|requests prints them; bucket put KEY FILE uploads; bucket forbid refuses all from then on.
			"bucket": func(ts *testscript.TestScript, _ bool, args []string) {
				var out string
				switch args[0] {
				case "keys":
					out = store.Keys(t)
				case "requests":
					out = strings.Join(store.Requests(), "\n")
				case "put":
					store.Do(t, http.MethodPut, args[1], ts.ReadFile(args[2]))
				case "forbid":
					store.Behave(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
						s3store.Refuse(w, r, http.StatusForbidden, "AccessDenied")
					})
				}
				_, err := ts.Stdout().Write([]byte(out))
				ts.Check(err)
			},
		},
	})
}

// Two processes, each with a checkout and an engine of its own, ask for the lock at the same moment.
func TestOfTwoRacingAppliesExactlyOneRuns(t *testing.T) {
	store := s3store.Start(t)
	team := teamEnv(t, store)
	var arrivals atomic.Int32
	bothAsked, oneEnded := make(chan struct{}), make(chan struct{})
	store.Behave(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		gate := bothAsked
		if arrivals.Add(1) == 2 {
			close(bothAsked)
		}
		// The winner could otherwise be done, and the lock free again, before the other has heard that it lost.
		if r.Method == http.MethodDelete {
			gate = oneEnded
		}
		select {
		case <-gate:
			next.ServeHTTP(w, r)
		case <-t.Context().Done():
		}
	})

	type outcome struct {
		code   int
		ran    bool
		output string
	}
	outcomes := make(chan outcome, 2)
	for range 2 {
		var output bytes.Buffer
		apply := exec.CommandContext(t.Context(), "slipway", "apply", "--yes", "-v")
		apply.Dir, apply.Stdout, apply.Stderr = t.TempDir(), &output, &output
		apply.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + apply.Dir, "ENGINE_DIR=" + apply.Dir}, team...)
		assert.NilError(t, os.WriteFile(filepath.Join(apply.Dir, "slipway.yaml"), []byte(inBucket), 0o600))
		assert.NilError(t, apply.Start())
		go func() {
			_ = apply.Wait()
			_, err := os.Stat(filepath.Join(apply.Dir, "changes"))
			outcomes <- outcome{apply.ProcessState.ExitCode(), err == nil, output.String()}
		}()
	}
	loser := <-outcomes
	close(oneEnded)
	assert.Assert(t, loser.code == 4 && !loser.ran, "%+v", loser)
	assert.Assert(t, cmp.Regexp(`is locked by \S+ on \S+ \(pid \d+\) since \S+, \w+ ago`, loser.output))
	// The fake engine fails the first change that it is asked for.
	winner := <-outcomes
	assert.Assert(t, winner.code == 1 && winner.ran && strings.Contains(winner.output, "out of order"), "%+v", winner)
	assert.Equal(t, store.Keys(t), "demo/state.age")
	for _, secret := range []string{s3store.KeyID, s3store.Secret, s3store.Token} {
		assert.Assert(t, !strings.Contains(loser.output+winner.output, secret))
	}
}
