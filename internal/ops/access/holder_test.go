package access

import (
	"os/user"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestAnAdministratorsNameIsNoOtherUsers(t *testing.T) {
	for given, want := range map[string]string{
		"ana@example.com":       "ana@example.com",
		" Ana Núñez\n":          "Ana-Núñez",
		"a\nb\x1b":              "a-b-",
		"system:kube-scheduler": "system:kube-scheduler",
		strings.Repeat("é", 80): strings.Repeat("é", 50),
	} {
		t.Setenv("SLIPWAY_USER", given)
		assert.Equal(t, adminName(), "slipway:admin:"+want)
	}
}

func TestAnAdministratorIsTheLocalUserByDefault(t *testing.T) {
	t.Setenv("SLIPWAY_USER", "")
	t.Setenv("SUDO_USER", "")
	current, err := user.Current()
	assert.NilError(t, err)
	assert.Assert(t, strings.HasPrefix(adminName(), "slipway:admin:"+current.Username+"@"), adminName())
}
