package wait_test

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/wait"
)

func TestALimitStretchesButNeverShrinks(t *testing.T) {
	assert.Equal(t, wait.Stretched(t.Context(), time.Minute), time.Minute)
	assert.Equal(t, wait.Stretched(wait.WithStretch(t.Context(), 2.5), time.Minute), 150*time.Second)
	assert.Equal(t, wait.Stretched(wait.WithStretch(t.Context(), 0.1), time.Minute), time.Minute)
}
