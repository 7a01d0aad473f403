package state

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"gotest.tools/v3/assert"

	"slipway/internal/fail"
)

func TestIdentityInEveryForm(t *testing.T) {
	home, cfg := sandbox(t)
	ann, bob := agePerson(t), sshPerson(t, "")
	save(t, ann.open(t, cfg, bob.public), "x")
	for _, given := range []string{
		ann.private + "\n",
		file(t, "\ufeff# comment\r\n"+agePerson(t).private+"\r\n"+ann.private+"\r\n"),
		bob.private,
		read(t, bob.private),
	} {
		assert.Equal(t, load(t, person{private: given}.open(t, cfg)), "x")
	}
	assert.DeepEqual(t, list(t, home), []string{".slipway"})
}

func TestABadIdentityIsReportedButNotPrinted(t *testing.T) {
	home, cfg := sandbox(t)
	key := agePerson(t).private
	for given, want := range map[string]string{
		key[:len(key)-1]:                   "is not an age secret key",
		key[1:]:                            "reading the identity",
		file(t, ""):                        "is not an age secret key",
		file(t, sshPerson(t, "").public):   "is a public key",
		file(t, "age-encryption.org/v1\n"): "protected by a passphrase",
		sshPerson(t, "example").private:    "protected by a passphrase",
	} {
		s := person{private: given}.open(t, cfg)
		unlock := lock(t, s)
		for _, err := range []error{loadError(t, s), s.Save(t.Context(), record{})} {
			assert.ErrorContains(t, err, want)
			assert.ErrorContains(t, err, identityVar)
			assert.Equal(t, fail.KindOf(err), fail.Invalid)
			assert.Assert(t, !strings.Contains(err.Error(), key[20:30]))
		}
		unlock()
	}
	assert.DeepEqual(t, list(t, home), []string{})
}

func TestALostIdentityIsNotReplaced(t *testing.T) {
	_, cfg := sandbox(t)
	s := Open(cfg, "demo")
	save(t, s, "x")
	assert.NilError(t, os.Remove(s.identities.defaultPath))
	lock(t, s)
	assert.ErrorContains(t, loadError(t, s), "there is no identity in "+s.identities.defaultPath)
	assert.ErrorContains(t, s.Save(t.Context(), record{}), "cannot decrypt "+s.Location())
	assert.DeepEqual(t, list(t, filepath.Dir(s.identities.defaultPath)), []string{})
}

func TestSavingWithNoHomeFolder(t *testing.T) {
	_, cfg := sandbox(t)
	s := Open(cfg, "demo")
	s.identities.defaultPath = ""
	lock(t, s)
	assert.ErrorContains(t, s.Save(t.Context(), record{}), "no home folder")
}

func TestRacingFirstSavesShareOneIdentity(t *testing.T) {
	_, cfg := sandbox(t)
	var stores []*Store
	for i := range 8 {
		stores = append(stores, Open(cfg, strconv.Itoa(i)))
		lock(t, stores[i])
	}
	var group errgroup.Group
	for _, s := range stores {
		group.Go(func() error { return s.Save(t.Context(), record{s.dir}) })
	}
	assert.NilError(t, group.Wait())
	for _, s := range stores {
		assert.Equal(t, load(t, s), s.dir)
	}
}
