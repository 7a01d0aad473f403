package state

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/fail"
)

const holdVar = "SLIPWAY_TEST_HOLD_LOCK"

// holdLock is the whole life of the child process. It lasts until it is killed or its parent goes.
func holdLock(path string) {
	unlock, err := Open(config.State{Path: path}, "demo").Lock(context.Background())
	if err != nil {
		panic(err)
	}
	fmt.Println("locked")
	_, _ = io.Copy(io.Discard, os.Stdin)
	unlock()
	os.Exit(0)
}

func TestAKilledProcessLeavesNoLock(t *testing.T) {
	_, cfg := sandbox(t)
	self, err := os.Executable()
	assert.NilError(t, err)
	child := exec.CommandContext(t.Context(), self)
	child.Env = append(os.Environ(), holdVar+"="+cfg.Path)
	_, err = child.StdinPipe()
	assert.NilError(t, err)
	out, err := child.StdoutPipe()
	assert.NilError(t, err)
	assert.NilError(t, child.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	assert.NilError(t, err)
	assert.Equal(t, line, "locked\n")

	s := Open(cfg, "demo")
	_, err = s.Lock(t.Context())
	assert.Equal(t, fail.KindOf(err), fail.Locked)
	host, _ := os.Hostname()
	assert.ErrorContains(t, err, fmt.Sprintf(" on %s (pid %d) since 2", host, child.Process.Pid))
	lock(t, Open(cfg, "other"))()

	assert.NilError(t, child.Process.Kill())
	assert.Assert(t, child.Wait() != nil)
	save(t, s, "after")
	assert.DeepEqual(t, list(t, s.dir), []string{"state.age"})
}

func TestUnlockWithoutSaveLeavesNothing(t *testing.T) {
	home, cfg := sandbox(t)
	cfg.Path = filepath.Join(cfg.Path, "deep", "er")
	lock(t, Open(cfg, "demo"))()
	assert.DeepEqual(t, list(t, home), []string{})
}

func TestUnlockSparesALinkedFolder(t *testing.T) {
	home, _ := sandbox(t)
	assert.NilError(t, os.Symlink(t.TempDir(), filepath.Join(home, "demo")))
	s := Open(config.State{Path: home}, "demo")
	save(t, s, "kept")
	assert.Equal(t, load(t, s), "kept")
}

func TestASecondUnlockDoesNotFreeTheNextHolder(t *testing.T) {
	_, cfg := sandbox(t)
	first := lock(t, Open(cfg, "demo"))
	first()
	lock(t, Open(cfg, "demo"))
	first()
	_, err := Open(cfg, "demo").Lock(t.Context())
	assert.Equal(t, fail.KindOf(err), fail.Locked)
}

// Every unlock here removes the lock file and its folder while others are opening them.
func TestOneHolderAtATime(t *testing.T) {
	_, cfg := sandbox(t)
	var holders atomic.Int32
	var group errgroup.Group
	for range 6 {
		group.Go(func() error {
			s := Open(cfg, "demo")
			for wins := 0; wins < 40; {
				unlock, err := s.Lock(t.Context())
				if fail.KindOf(err) == fail.Locked {
					continue
				} else if err != nil {
					return err
				}
				alone := holders.Add(1) == 1
				err = s.Delete(t.Context())
				holders.Add(-1)
				unlock()
				if !alone || err != nil {
					return errors.Join(errors.New("two runs held the lock"), err)
				}
				wins++
			}
			return nil
		})
	}
	assert.NilError(t, group.Wait())
}
