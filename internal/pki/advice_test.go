package pki

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
)

func TestTheAdvisedCommandsConvertAKeyOrACertificate(t *testing.T) {
	const newKey = "openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 "
	asKey := func(path string) error { _, err := readKey(config.Secret{File: path}, "key"); return err }
	asCertificate := func(path string) error { _, err := readCertificates(config.Secret{File: path}, "cert"); return err }
	for _, test := range []struct {
		make, program, suffix string
		read                  func(string) error
	}{
		{newKey + "-outform DER -out given", "openssl", " -out converted", asKey},
		{newKey + "-aes256 -pass pass:secret -out given", "openssl", " -passin pass:secret -out converted", asKey},
		{"ssh-keygen -q -t ecdsa -N '' -f given; cp given converted", "ssh-keygen", "", asKey},
		{newKey + "-out key; openssl req -x509 -key key -subj /CN=a -outform DER -out given", "openssl", " -out converted", asCertificate},
	} {
		dir := t.TempDir()
		run := func(script string) {
			command := exec.CommandContext(t.Context(), "sh", "-ec", script)
			command.Dir, command.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
			out, err := command.CombinedOutput()
			assert.NilError(t, err, "%s: %s", script, out)
		}
		run(test.make)
		err := test.read(filepath.Join(dir, "given"))
		assert.ErrorContains(t, err, test.program)
		advised := regexp.MustCompile(test.program + "[^`]*").FindString(err.Error())
		run(strings.NewReplacer("FILE", "given", "COPY", "converted").Replace(advised) + test.suffix)
		assert.NilError(t, test.read(filepath.Join(dir, "converted")), advised)
	}
}
