package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/golden"

	"slipway/internal/config"
)

func TestSecretRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	assert.NilError(t, os.WriteFile(path, []byte("a$1b\n"), 0o600))
	t.Setenv("TEST_KEY", "a$1b\n")
	for _, secret := range []config.Secret{{Env: "TEST_KEY"}, {File: path}} {
		value, err := secret.Read()
		assert.NilError(t, err)
		assert.Equal(t, string(value), "a$1b\n")
	}
	t.Setenv("TEST_KEY", "")
	_, err := config.Secret{Env: "TEST_KEY"}.Read()
	assert.Equal(t, problems(t, err), "the environment variable TEST_KEY is unset or empty")
}

func TestCheckSecretsReportsAll(t *testing.T) {
	dir := t.TempDir()
	assert.NilError(t, os.WriteFile(filepath.Join(dir, "empty"), nil, 0o600))
	t.Setenv("TEST_SET", "x")
	c, err := config.Parse([]byte(head+`pki:
  ca:
    cert: {env: TEST_SET}
    key: {env: TEST_UNSET}
    etcd: {cert: {file: gone}, key: {env: TEST_SET}}
    frontProxy: {cert: {env: TEST_SET}, key: {file: empty}}`), config.Source{Dir: dir})
	assert.NilError(t, err)
	assert.Equal(t, problems(t, c.CheckSecrets()), fmt.Sprintf(`pki.ca.key: the environment variable TEST_UNSET is unset or empty
pki.ca.etcd.cert: open %[1]s/gone: no such file or directory
pki.ca.frontProxy.key: %[1]s/empty is empty`, dir))
	assert.NilError(t, mustParse(t, head).CheckSecrets())
}

func TestLiteralSecretIsNotShown(t *testing.T) {
	for _, literal := range []string{"CANARY", "[CANARY]", "{CANARY}", "!CANARY x", "*CANARY", "{env: CANARY+/=}", `{file: "CANARY\nx"}`} {
		_, err := parse(head + "pki: {ca: {cert: {env: A}, key: " + literal + "}}")
		assert.Assert(t, !strings.Contains(problems(t, err), "CANARY"), err)
	}
}

// Each key and value of a full file in turn is replaced by something that must stay out of messages.
func TestCredentialsAreNeverShown(t *testing.T) {
	clean := string(golden.Get(t, "full.yaml"))
	refused := 0
	for _, canary := range []string{
		"https://user:CANARY@example.com/x",
		"user:CANARY@example.com",
		"https://user:a@b/CANARY" + strings.Repeat("x", 200) + "@example.com",
		"AGE-SECRET-KEY-1CANARY",
		`-----BEGIN OPENSSH PRIVATE KEY-----\nCANARY`,
	} {
		for _, at := range regexp.MustCompile(`[\w./-]+`).FindAllStringIndex(clean, -1) {
			if _, err := parse(clean[:at[0]] + `"` + canary + `"` + clean[at[1]:]); err != nil {
				refused++
				assert.Assert(t, !strings.Contains(strings.ToUpper(err.Error()), "CANARY"), err)
			}
		}
	}
	assert.Assert(t, refused > 500, refused)
}
