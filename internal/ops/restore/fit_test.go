package restore

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/backupfile"
)

func TestTheAdviceForAnotherClustersBackupNamesItsWorkspace(t *testing.T) {
	header := &backupfile.Header{
		Manifest:    backupfile.Manifest{Cluster: "demo-eu-staging"},
		ClusterFile: []byte("\ufeffapiVersion: slipway/v1\r\nname: demo-eu\r\n"),
	}
	advice := howToNameItsCluster(&backupfile.File{Path: "my.backup", Header: header})
	assert.Check(t, cmp.Contains(advice, "-f demo-eu-staging.from-backup.yaml --workspace=staging`"))
}
