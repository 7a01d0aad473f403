package state

import (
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
	added, removed := s.RecipientChanges()
	return "+" + strings.Join(added, ",") + " -" + strings.Join(removed, ",")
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
	added, removed := s.RecipientChanges()
	assert.Equal(t, len(added)+len(removed), 0)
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
