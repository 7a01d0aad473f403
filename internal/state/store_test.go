package state

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"filippo.io/age"
	"golang.org/x/sync/errgroup"
	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"slipway/internal/fail"
)

func TestLoadCreatesNothing(t *testing.T) {
	home, cfg := sandbox(t)
	found, err := Open(cfg, "demo").Load(t.Context(), &record{})
	assert.NilError(t, err)
	assert.Assert(t, !found)
	assert.DeepEqual(t, list(t, home), []string{})
}

func TestSaveIsEncryptedAndPrivate(t *testing.T) {
	_, cfg := sandbox(t)
	s := Open(cfg, "demo")
	save(t, s, "CANARY")
	assert.Equal(t, load(t, Open(cfg, "demo")), "CANARY")
	assert.Equal(t, s.Location(), filepath.Join(cfg.Path, "demo", "state.age"))
	assert.DeepEqual(t, list(t, s.dir), []string{"state.age"})
	assert.Assert(t, !strings.Contains(read(t, s.Location()), "CANARY"))
	for path, want := range map[string]os.FileMode{cfg.Path: 0o700, s.dir: 0o700, s.Location(): 0o600, s.identities.defaultPath: 0o600} {
		info, err := os.Stat(path)
		assert.NilError(t, err)
		assert.Equal(t, info.Mode().Perm(), want, path)
	}
}

func TestFormatOneIsPlainAgeAroundJSON(t *testing.T) {
	_, cfg := sandbox(t)
	me := agePerson(t)
	s := me.open(t, cfg)
	save(t, s, "x")
	key, err := age.ParseX25519Identity(me.private)
	assert.NilError(t, err)
	r, err := age.Decrypt(strings.NewReader(read(t, s.Location())), key)
	assert.NilError(t, err)
	plain, err := io.ReadAll(r)
	assert.NilError(t, err)
	assert.Equal(t, strings.ReplaceAll(string(plain), me.public, "ME"),
		`{"version":1,"owner":"ME","names":{"ME":"`+Author()+`"},"recipients":["ME"],"record":{"secret":"x"}}`+"\n")
}

func TestChangesNeedTheLock(t *testing.T) {
	_, cfg := sandbox(t)
	s := Open(cfg, "demo")
	save(t, s, "kept")
	assert.ErrorContains(t, s.Save(t.Context(), record{}), "without holding its lock")
	assert.ErrorContains(t, s.Delete(t.Context()), "without holding its lock")
	assert.Equal(t, load(t, s), "kept")
}

func TestAnInterruptedRunCanStillSave(t *testing.T) {
	_, cfg := sandbox(t)
	s := Open(cfg, "demo")
	lock(t, s)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.NilError(t, s.Save(ctx, record{"late"}))
	assert.Equal(t, load(t, s), "late")
}

func TestReadersNeverSeeHalfASave(t *testing.T) {
	_, cfg := sandbox(t)
	s := Open(cfg, "demo")
	save(t, s, "first")
	lock(t, s)
	var group errgroup.Group
	for i := range 8 {
		group.Go(func() error { return s.Save(t.Context(), record{strings.Repeat(strconv.Itoa(i), 1<<17)}) })
		group.Go(func() error { return loadError(t, Open(cfg, "demo")) })
	}
	assert.NilError(t, group.Wait())
	assert.Equal(t, len(load(t, s)), 1<<17)
}

func TestAnUnreadableStateIsNeitherAbsentNorOverwritten(t *testing.T) {
	_, cfg := sandbox(t)
	me := agePerson(t)
	encrypt := func(to person, plain string) string {
		recipient, err := age.ParseX25519Recipient(to.public)
		assert.NilError(t, err)
		var out bytes.Buffer
		w, err := age.Encrypt(&out, recipient)
		assert.NilError(t, err)
		_, err = io.WriteString(w, plain)
		assert.NilError(t, err)
		assert.NilError(t, w.Close())
		return out.String()
	}
	s := me.open(t, cfg)
	lock(t, s)
	for content, want := range map[string]string{
		"":                                       "truncated or corrupt",
		`{"secret":"CANARY"}` + "\n":             "no valid age header",
		encrypt(me, "not JSON"):                  "truncated or corrupt",
		encrypt(me, "{}"):                        "does not hold a slipway state",
		encrypt(me, `{"owner":[],"version":2}`):  "format version 2",
		encrypt(agePerson(t), `{"version": 1 }`): "public key " + me.public,
	} {
		assert.NilError(t, os.WriteFile(s.Location(), []byte(content), 0o600))
		for _, err := range []error{loadError(t, s), s.Save(t.Context(), record{})} {
			assert.ErrorContains(t, err, want)
			assert.ErrorContains(t, err, s.Location())
			assert.Assert(t, fail.HasNext(err))
			assert.Assert(t, !strings.Contains(err.Error(), "CANARY") && !strings.Contains(err.Error(), me.private))
		}
		assert.Equal(t, read(t, s.Location()), content)
	}
}

func TestAnyDamageIsNoticed(t *testing.T) {
	_, cfg := sandbox(t)
	s := Open(cfg, "demo")
	save(t, s, "x")
	good := read(t, s.Location())
	rapid.Check(t, func(t *rapid.T) {
		data := []byte(good)
		at := rapid.IntRange(0, len(data)-1).Draw(t, "at")
		if rapid.Bool().Draw(t, "truncate") {
			data = data[:at]
		} else {
			data[at] ^= rapid.ByteMin(1).Draw(t, "flip")
		}
		assert.NilError(t, os.WriteFile(s.Location(), data, 0o600))
		_, err := s.Load(t.Context(), &record{})
		assert.ErrorContains(t, err, s.Location())
	})
}

func TestADanglingLinkIsNotAnAbsentState(t *testing.T) {
	_, cfg := sandbox(t)
	s := Open(cfg, "demo")
	assert.NilError(t, os.MkdirAll(s.dir, 0o700))
	assert.NilError(t, os.Symlink("unmounted/state.age", s.Location()))
	assert.ErrorContains(t, loadError(t, s), "reading the state")
}

func TestDeleteLeavesOtherFilesAndClusters(t *testing.T) {
	_, cfg := sandbox(t)
	for _, name := range []string{"demo", "demo-2", "noted"} {
		save(t, Open(cfg, name), name)
	}
	assert.NilError(t, os.WriteFile(filepath.Join(cfg.Path, "noted", "notes"), nil, 0o600))
	for _, name := range []string{"demo", "noted"} {
		s := Open(cfg, name)
		assert.NilError(t, os.WriteFile(filepath.Join(s.dir, ".state.age.slipway-tmp-1"), nil, 0o600))
		unlock := lock(t, s)
		assert.NilError(t, s.Delete(t.Context()))
		assert.NilError(t, s.Delete(t.Context()))
		unlock()
	}
	assert.DeepEqual(t, list(t, cfg.Path), []string{"demo-2", "noted"})
	assert.DeepEqual(t, list(t, filepath.Join(cfg.Path, "noted")), []string{"notes"})
	assert.Equal(t, load(t, Open(cfg, "demo-2")), "demo-2")
}
