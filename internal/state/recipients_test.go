package state

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/fail"
)

// changes loads the state and lists the pending changes as "+added -removed".
func changes(t *testing.T, s *Store) string {
	t.Helper()
	load(t, s)
	keys := func(readers []Reader) string {
		var list []string
		for _, reader := range readers {
			list = append(list, reader.Key)
		}
		return strings.Join(list, ",")
	}
	return "+" + keys(s.ReaderChanges().Added) + " -" + keys(s.ReaderChanges().Removed)
}

func TestATeammatesSaveKeepsTheCreator(t *testing.T) {
	_, cfg := sandbox(t)
	ann, bob := agePerson(t), sshPerson(t, "")
	save(t, ann.open(t, cfg, bob.public), "by ann")
	assert.Equal(t, changes(t, bob.open(t, cfg, bob.public)), "+ -")
	save(t, bob.open(t, cfg, bob.public), "by bob")
	assert.Equal(t, load(t, ann.open(t, cfg)), "by bob")
}

func TestSwappingATeammate(t *testing.T) {
	_, cfg := sandbox(t)
	ann, bob, cat := agePerson(t), agePerson(t), sshPerson(t, "")
	save(t, ann.open(t, cfg, bob.public), "1")

	s := ann.open(t, cfg, cat.public+" cat@laptop")
	assert.Equal(t, changes(t, s), "+"+cat.public+" -"+bob.public)
	save(t, s, "2")
	assert.DeepEqual(t, s.ReaderChanges(), ReaderChanges{})
	assert.Equal(t, changes(t, cat.open(t, cfg, ann.public, cat.public+" renamed\n", cat.public)), "+ -")
	assert.ErrorContains(t, loadError(t, bob.open(t, cfg, bob.public)), "cannot decrypt")
}

func TestASaverCannotLockThemselvesOut(t *testing.T) {
	_, cfg := sandbox(t)
	ann, bob := agePerson(t), agePerson(t)
	save(t, ann.open(t, cfg, bob.public), "1")

	bob.private = file(t, agePerson(t).private+"\n"+bob.private)
	save(t, bob.open(t, cfg), "2")
	assert.Equal(t, changes(t, bob.open(t, cfg)), "+ -")
	assert.Equal(t, changes(t, ann.open(t, cfg)), "+ -"+bob.public)
}

// opensBackup reports whether the reader can open a file that the writer's store encrypts now.
func opensBackup(t *testing.T, writer, reader *Store) bool {
	t.Helper()
	var sealed bytes.Buffer
	w, err := writer.Encrypt(&sealed)
	assert.NilError(t, err)
	assert.NilError(t, w.Close())
	_, err = reader.Decrypt(&sealed, "backup")
	return err == nil
}

func TestAnotherHolderRemovesTheCreator(t *testing.T) {
	_, cfg := sandbox(t)
	ann, bob, cat := agePerson(t), agePerson(t), agePerson(t)
	save(t, ann.open(t, cfg, bob.public, cat.public), "by ann")
	removing := cfg
	removing.RemoveCreator = true

	// Her own save cannot lock her out.
	s := ann.open(t, removing, bob.public, cat.public)
	assert.Equal(t, changes(t, s), "+ -")
	assert.Equal(t, s.ReaderChanges().Unlisted, ann.public)

	s = bob.open(t, removing, bob.public, cat.public)
	assert.Equal(t, changes(t, s), "+ -"+ann.public)
	assert.Equal(t, s.ReaderChanges().Removed[0].Name, "the cluster's creator, "+Author())
	assert.Assert(t, opensBackup(t, bob.open(t, cfg, bob.public), ann.open(t, cfg)))
	save(t, s, "by bob")
	assert.ErrorContains(t, loadError(t, ann.open(t, cfg)), "cannot decrypt")

	// A file from before the removal does not bring her back, and the remover has not become a second creator.
	s = cat.open(t, cfg, cat.public)
	assert.Equal(t, changes(t, s), "+ -"+bob.public)
	save(t, s, "by cat")
	assert.ErrorContains(t, loadError(t, ann.open(t, cfg)), "cannot decrypt")
	assert.ErrorContains(t, loadError(t, bob.open(t, cfg)), "cannot decrypt")
	assert.Assert(t, !opensBackup(t, s, ann.open(t, cfg)))
}

func TestACreatorWhoWasListedGoesWithTheEntry(t *testing.T) {
	_, cfg := sandbox(t)
	ann, bob := sshPerson(t, ""), agePerson(t)
	save(t, ann.open(t, cfg, ann.public+" ann@laptop", bob.public), "by ann")
	s := bob.open(t, cfg, bob.public)
	assert.Equal(t, changes(t, s), "+ -"+ann.public)
	assert.Equal(t, s.ReaderChanges().Removed[0].Name, "the cluster's creator, ann@laptop")
	save(t, s, "by bob")
	assert.ErrorContains(t, loadError(t, ann.open(t, cfg)), "cannot decrypt")
}

func TestARemovedKeyReturnsOnlyOnceThatIsApproved(t *testing.T) {
	_, cfg := sandbox(t)
	ann, bob := agePerson(t), agePerson(t)
	save(t, ann.open(t, cfg, bob.public), "1")
	save(t, ann.open(t, cfg), "2")

	withOldFile := ann.open(t, cfg, bob.public)
	assert.Assert(t, !opensBackup(t, withOldFile, bob.open(t, cfg)))
	save(t, withOldFile, "3")
	assert.ErrorContains(t, loadError(t, bob.open(t, cfg)), "cannot decrypt")

	assert.Equal(t, changes(t, withOldFile), "+"+bob.public+" -")
	assert.DeepEqual(t, withOldFile.ReaderChanges().Returning, []Reader{{Key: bob.public}})
	withOldFile.Readmit()
	save(t, withOldFile, "4")
	assert.Equal(t, load(t, bob.open(t, cfg)), "4")
}

func TestCheckRecipientsReportsAllAndQuotesNone(t *testing.T) {
	ann, bob := agePerson(t), sshPerson(t, "")
	assert.NilError(t, CheckRecipients(config.State{Recipients: []string{ann.public, bob.public + " bob@laptop"}}))

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	assert.NilError(t, err)
	unusable, err := ssh.NewPublicKey(key.Public())
	assert.NilError(t, err)
	err = CheckRecipients(config.State{Recipients: []string{
		ann.private, ann.public[:40], "", bob.public + "\n" + ann.public, sshRecipient(unusable), "age1pq1abc",
	}})
	assert.Equal(t, fail.KindOf(err), fail.Invalid)
	for _, want := range []string{
		"state.recipients[0] is a private key", "[1] is not an age or SSH public key", "[2] is not",
		"[3] has more than one line", "[4] is an SSH key that age cannot use", "[5] is a post-quantum key",
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.Assert(t, !strings.Contains(err.Error(), ann.private))
}
