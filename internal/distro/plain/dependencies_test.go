package plain_test

import (
	"testing"

	"slipway/internal/distro/distrotest"
	"slipway/internal/distro/plain"
)

func TestDependenciesExist(t *testing.T) {
	distrotest.CheckDependencies(t, "plain", plain.Distribution{})
}
