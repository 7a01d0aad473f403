package state

import (
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/fail"
)

// FuzzEnvelope starts behind the encryption, which no mutation would get past.
func FuzzEnvelope(f *testing.F) {
	f.Add([]byte(`{"version": 1, "owner": "age1", "recipients": ["ssh-ed25519 AAAA"], "record": {"uid": "a"}}`))
	f.Add([]byte(`{"version": 2, "owner": {}}`))
	f.Fuzz(func(t *testing.T, plain []byte) {
		e, err := decode(plain, "file")
		if err != nil {
			assert.Assert(t, fail.HasNext(err), err)
			return
		}
		assert.Assert(t, e.Version == formatVersion && len(e.Record) > 0)
		if sealed, err := e.seal(); err == nil {
			assert.Assert(t, len(e.Recipients) > 0 && len(sealed) > 0)
		}
	})
}
