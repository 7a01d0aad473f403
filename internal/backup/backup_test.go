package backup

import (
	"os"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
	"slipway/internal/backupfile"
	"slipway/internal/backupstore"
	"slipway/internal/config"
	"slipway/internal/distro/base"
	"slipway/internal/pki"
	"slipway/internal/record"
	"slipway/internal/state"
)

func TestBackupNeverReplacesTheState(t *testing.T) {
	file := state.Open(config.State{Path: t.TempDir()}, "demo")
	assert.NilError(t, os.Mkdir(file.Folder(), 0o700))
	assert.NilError(t, os.WriteFile(file.Location(), nil, 0o600))
	taker := &Taker{Store: record.NewStore(file, false)}
	_, err := taker.Prepare(t.Context(), backupstore.Destination{Location: file.Location(), Overwrite: true})
	assert.ErrorContains(t, err, "is the cluster's state")
}

func TestKeysThatAreNotSlipwaysAreNotMissed(t *testing.T) {
	contents := &backupfile.Contents{Encrypted: map[string]string{
		"of RKE2":     "k8s:enc:aescbc:v1:aescbckey:",
		"of the user": "k8s:enc:secretbox:v1:key-1:",
		"held":        base.CiphertextPrefix("ours"),
		"lost":        base.CiphertextPrefix("newer"),
	}}
	assert.DeepEqual(t, unreadableSecrets(contents, &pki.Secrets{EncryptionKey: "ours"}), []string{"lost"})
}

func TestABackupHoldsTheFileThatItsDataRuns(t *testing.T) {
	const running = "name: demo\nkubernetes: {version: 1.33.4}\n"
	edited := strings.Replace(running, "1.33.4", "1.34.3", 1)
	taker := &Taker{Config: &config.Cluster{Name: "demo", Text: []byte(edited)}, Now: time.Now}
	ran := artifact.Defaults(artifact.Versions{Kubernetes: "1.33.4"})

	// An upgrade that was rolled back at its first node has not touched the data.
	rolledBack := &record.State{Versions: ran, Upgrade: record.Upgrade{Settled: ran, Reached: ran}}
	rolledBack.Versions.Kubernetes = "1.34.3"
	for name, st := range map[string]*record.State{
		"applied":                         {Versions: ran, Applied: []byte(running)},
		"recovered, with no applied file": {Versions: ran},
		"rolled back":                     rolledBack,
	} {
		header, err := taker.header(st)
		assert.NilError(t, err, name)
		assert.Equal(t, string(header.ClusterFile), running, name)
		assert.Equal(t, header.Manifest.Versions, ran, name)
	}
}
