package rotate

import (
	"slices"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/pki"
)

func TestNoRotationStandsInTheWayOfReplacingAnExpiredCA(t *testing.T) {
	source := config.Source{Name: "test", Dir: t.TempDir()}
	cfg, err := config.Parse([]byte("apiVersion: slipway/v1\nname: demo\nprovider: {local: {}}\n"), source)
	assert.NilError(t, err)
	made := time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)
	expired := made.AddDate(11, 0, 0)
	original, err := pki.NewSecrets(cfg.PKI, made)
	assert.NilError(t, err)

	for _, kind := range []pki.Kind{pki.ServiceAccount, pki.Encryption} {
		_, err := firstSecrets(cfg, original, kind, expired)
		assert.ErrorContains(t, err, "a CA has expired")
		assert.Equal(t, fail.KindOf(err), fail.Refused)

		stopped, err := original.Rotate(kind, cfg.PKI, made)
		assert.NilError(t, err)
		for ; stopped.Rotation != nil; stopped = stopped.Advance() {
			next, err := firstSecrets(cfg, stopped, pki.CAs, expired)
			assert.NilError(t, err)
			assert.Assert(t, !next.ExpiredCA(expired))
			assert.Assert(t, next.EncryptionKey == stopped.EncryptionKey)
			assert.Assert(t, next.ServiceAccountKey == stopped.ServiceAccountKey)
			rewritten := kind == pki.Encryption && stopped.Rotation.Stage == pki.Drop
			assert.Equal(t, slices.Contains(next.EncryptionKeys(), original.EncryptionKey), !rewritten)
		}
	}
}
