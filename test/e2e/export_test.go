//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/report"
	"slipway/test/harness"
)

// expectValidExport has openssl judge every exported certificate.
func expectValidExport(t *testing.T, c *harness.Cluster, worker string) {
	c.Slipway(t, "certs", "export", "--out", "pki").OK(t)
	const day = 24 * 60 * 60
	issuers := map[string]string{"kubernetes": "ca", "etcd-ca": "etcd-ca", "front-proxy-ca": "front-proxy-ca"}
	for _, entry := range harness.Decode[[]report.Certificate](t, c.Slipway(t, "certs", "list", "-o", "json").OK(t)) {
		stem := "pki/" + entry.Path()
		key, err := os.Stat(filepath.Join(c.Home, stem+".key"))
		if entry.Node == "" {
			assert.Check(t, os.IsNotExist(err), "the key of %s was exported", entry.Name)
			continue
		}
		assert.NilError(t, err)
		assert.Check(t, cmp.Equal(key.Mode().Perm(), os.FileMode(0o600)))
		verifies := func(purpose string) bool {
			return c.Run(t, "openssl", "verify", "-x509_strict", "-purpose", purpose, "-CAfile", "pki/"+issuers[entry.Issuer]+".crt", stem+".crt").Err() == nil
		}
		assert.Check(t, cmp.Equal(verifies("sslserver"), len(entry.Names) > 0), stem)
		assert.Check(t, cmp.Equal(verifies("sslclient"), entry.Name != "apiserver"), stem)
		lasts := func(days int) bool {
			return c.Run(t, "openssl", "x509", "-noout", "-checkend", strconv.Itoa(days*day), "-in", stem+".crt").Err() == nil
		}
		assert.Check(t, lasts(364) && !lasts(365), "%s does not last a year", stem)
		assert.Check(t, cmp.Equal(c.Run(t, "openssl", "x509", "-noout", "-pubkey", "-in", stem+".crt").OK(t),
			c.Run(t, "openssl", "pkey", "-pubout", "-in", stem+".key").OK(t)), stem)
	}
	kubelet := c.Run(t, "openssl", "x509", "-noout", "-subject", "-nameopt", "RFC2253", "-ext", "subjectAltName", "-in", "pki/"+worker+"/kubelet.crt").OK(t)
	assert.Check(t, cmp.Contains(kubelet, "subject=CN=system:node:"+worker+",O=system:nodes\n"))
	assert.Check(t, cmp.Contains(kubelet, "DNS:"+worker+", IP Address:"))
	assert.Equal(t, strings.TrimSpace(c.Read(t, "pki/"+worker+"/kubelet.crt")), c.SSH(t, worker, "cat /etc/kubernetes/pki/kubelet.crt").OK(t))
}

// expectSupportArchive plants a credential in a unit's journal, which must not reach the archive.
func expectSupportArchive(t *testing.T, c *harness.Cluster, controlPlane, worker string) {
	c.SSH(t, worker, `printf 'MESSAGE=pulling https://ana:CANARY@mirror.test/x\nOBJECT_SYSTEMD_UNIT=kubelet.service\n' | logger --journald && journalctl --sync`).OK(t)
	c.Slipway(t, "logs", "--out", "support.tar.gz").OK(t)
	c.Slipway(t, "logs", "--out", "support.tar.gz").Expect(t, exitRefused, "already exists")
	read := func(path string) string {
		return c.Run(t, "tar", "-xOf", "support.tar.gz", "--wildcards", "*/"+path).OK(t)
	}
	assert.Check(t, cmp.Contains(read("status.json"), `"healthy": true`))
	assert.Check(t, cmp.Contains(read(controlPlane+"/kube-apiserver.log"), "Serving securely"))
	assert.Check(t, cmp.Contains(read(worker+"/kubelet.log"), "mirror.test/x"))
	assert.Check(t, !strings.Contains(read("*"), "CANARY"))
}
