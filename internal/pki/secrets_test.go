package pki

import (
	"crypto"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"gotest.tools/v3/assert"
	"k8s.io/client-go/util/keyutil"
)

func TestNewSecretsMakesSeparateCAs(t *testing.T) {
	s := newSecrets(t, defaults())
	keys := map[string]bool{s.ServiceAccountKey: true}
	for signer, name := range map[Signer]string{ClusterCA: "kubernetes", EtcdCA: "etcd-ca", FrontProxyCA: "front-proxy-ca"} {
		ca := certificate(t, s.CA(signer))
		assert.Equal(t, ca.Subject.String(), "CN="+name)
		assert.NilError(t, ca.CheckSignatureFrom(ca))
		assert.Equal(t, ca.NotBefore.Format(time.DateTime), "2030-01-02 02:04:05")
		assert.Equal(t, ca.NotAfter.Format(time.DateTime), "2040-01-02 03:04:05")
		keys[s.CA(signer).Key] = true
	}
	assert.Equal(t, len(keys), 4)
	key, err := base64.StdEncoding.DecodeString(s.EncryptionKey)
	assert.NilError(t, err)
	assert.Equal(t, len(key), 32)
	assert.Assert(t, s.EncryptionKey != newSecrets(t, defaults()).EncryptionKey)
}

func TestKubernetesReadsEveryKey(t *testing.T) {
	for _, algorithm := range []string{ecdsaP256, rsa2048} {
		cfg := defaults()
		cfg.Algorithm = algorithm
		s := newSecrets(t, cfg)
		var last crypto.PublicKey
		for _, text := range []string{s.Cluster.Key, s.Etcd.Key, s.FrontProxy.Key, s.ServiceAccountKey} {
			key, err := keyutil.ParsePrivateKeyPEM([]byte(text))
			assert.NilError(t, err)
			last = key.(crypto.Signer).Public()
			assert.Equal(t, algorithmOf(last), algorithm)
		}
		public, err := keyutil.ParsePublicKeysPEM([]byte(s.ServiceAccountPublic))
		assert.NilError(t, err)
		assert.Assert(t, sameKey(public[0], last))
	}
}

func TestSecretsSurviveJSON(t *testing.T) {
	s := newSecrets(t, defaults())
	data, err := json.Marshal(s)
	assert.NilError(t, err)
	var back Secrets
	assert.NilError(t, json.Unmarshal(data, &back))
	assert.Assert(t, reflect.DeepEqual(back, *s))
}

func TestKeysAreNeverPrinted(t *testing.T) {
	s := newSecrets(t, defaults())
	var out strings.Builder
	fmt.Fprintf(&out, "%v %+v %#v %s %q", s, *s, s, s.Cluster, &s.Cluster)
	fmt.Fprintf(&out, "%[1]v %+[1]v %#[1]v", struct{ Pairs []Pair }{[]Pair{s.Etcd}})
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "pair", s.Cluster, "secrets", s)
	assert.Assert(t, strings.Contains(out.String(), "CN=etcd-ca"))
	assert.Assert(t, !strings.Contains(out.String(), "PRIVATE KEY"))
	assert.Assert(t, !strings.Contains(out.String(), s.EncryptionKey))
}

func TestNewSSHKey(t *testing.T) {
	private, err := NewSSHKey()
	assert.NilError(t, err)
	assert.Assert(t, strings.HasPrefix(private, "-----BEGIN OPENSSH PRIVATE KEY-----\n"))
	signer, err := ssh.ParsePrivateKey([]byte(private))
	assert.NilError(t, err)
	assert.Equal(t, signer.PublicKey().Type(), ssh.KeyAlgoED25519)
}
