package pki

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/fail"
)

// stagesOf returns the secrets before a rotation, at each stage, and after it, each as the state would give it back.
func stagesOf(t *testing.T, s *Secrets, kind Kind, cfg config.PKI) []*Secrets {
	t.Helper()
	next, err := s.Rotate(kind, cfg, epoch())
	assert.NilError(t, err)
	for all := []*Secrets{s}; ; next = next.Advance() {
		saved, err := json.Marshal(next)
		assert.NilError(t, err)
		next = &Secrets{}
		assert.NilError(t, json.Unmarshal(saved, next))
		if all = append(all, next); next.Rotation == nil {
			return all
		}
	}
}

func pool(text string) *x509.CertPool {
	certs := x509.NewCertPool()
	certs.AppendCertsFromPEM([]byte(text))
	return certs
}

func verifies(t *testing.T, leaf Pair, chain, roots string) bool {
	_, err := certificate(t, leaf).Verify(x509.VerifyOptions{Roots: pool(roots), Intermediates: pool(chain), CurrentTime: epoch()})
	return err == nil
}

func TestNodesOneStageApartAcceptEachOther(t *testing.T) {
	for kind, accepts := range map[Kind]func(reader, writer *Secrets) bool{
		CAs: func(reader, writer *Secrets) bool {
			verdicts := map[bool]bool{}
			for _, signer := range Signers() {
				request := kubelet()
				request.Signer = signer
				verdicts[verifies(t, issue(t, writer, request, defaults()), "", reader.Trusted(signer))] = true
			}
			assert.Equal(t, len(verdicts), 1, "the CAs do not move together")
			return verdicts[true]
		},
		ServiceAccount: func(reader, writer *Secrets) bool {
			return strings.Contains(reader.TokenVerifiers(), writer.ServiceAccountPublic)
		},
		Encryption: func(reader, writer *Secrets) bool {
			return slices.Contains(reader.EncryptionKeys(), writer.EncryptionKeys()[0])
		},
	} {
		all := stagesOf(t, newSecrets(t, defaults()), kind, defaults())
		assert.Equal(t, len(all), 5)
		for i := range 4 {
			assert.Check(t, accepts(all[i], all[i+1]) && accepts(all[i+1], all[i]), "%s: stages %d and %d", kind, i, i+1)
		}
		assert.Check(t, !accepts(all[3], all[0]) && !accepts(all[4], all[0]), "%s: the old key is still accepted", kind)
	}
}

func TestAClientOfAnEarlierCAVerifiesServersThroughBridges(t *testing.T) {
	first := newSecrets(t, defaults())
	second := stagesOf(t, first, CAs, defaults())[4]
	third := stagesOf(t, second, CAs, withCA(t, makeCA(t, makeRoot(t, nil), nil, nil)))[4]
	leaf := issue(t, third, kubelet(), defaults())
	for _, client := range []*Secrets{first, second, third} {
		assert.Check(t, verifies(t, leaf, third.Bridges, client.Cluster.Cert))
	}
	assert.Check(t, !verifies(t, issue(t, first, kubelet(), defaults()), third.Bridges, third.Trusted(ClusterCA)), "a bridge leads the wrong way")

	leaf = issue(t, second, kubelet(), defaults())
	for _, root := range []string{first.Cluster.Cert, second.Cluster.Cert} {
		openssl(t, "verify", "-no_check_time", "-CAfile", file(t, root), "-untrusted", file(t, second.Bridges), file(t, leaf.Cert))
	}
}

func TestACAThatMaySignNoCAGetsNoBridge(t *testing.T) {
	s := newSecrets(t, withCA(t, makeRoot(t, func(c *x509.Certificate) { c.MaxPathLenZero = true })))
	assert.Equal(t, stagesOf(t, s, CAs, defaults())[4].Bridges, "")
}

func TestOwnCAsInARotation(t *testing.T) {
	root := makeRoot(t, nil)
	present := makeCA(t, root, nil, nil)
	s := newSecrets(t, withCA(t, present))
	for want, ca := range map[string]Pair{
		"has the key of the present cluster CA": present, "signed the present cluster CA": root,
		"has the key of the present etcd CA": s.Etcd, "is signed by the present etcd CA": makeCA(t, s.Etcd, nil, nil),
	} {
		_, err := s.Rotate(CAs, withCA(t, ca), epoch())
		assert.Check(t, fail.KindOf(err) == fail.Refused && strings.Contains(err.Error(), want), "%s: %v", want, err)
	}
	sibling := makeCA(t, root, nil, nil)
	all := stagesOf(t, s, CAs, withCA(t, sibling))
	assert.Equal(t, all[4].Cluster.Cert, sibling.Cert)
	for i, stage := range all {
		assert.Check(t, (CheckOwnCAs(withCA(t, sibling), stage, epoch()) == nil) == (i > 0), "stage %d", i)
		assert.Check(t, (CheckOwnCAs(withCA(t, present), stage, epoch()) == nil) == (i < 4), "stage %d", i)
	}
}

func TestRetiredEncryptionKeysReturnOnlyForARestore(t *testing.T) {
	first := newSecrets(t, defaults())
	second := stagesOf(t, first, Encryption, defaults())[4]
	assert.DeepEqual(t, second.EncryptionKeys(), []string{second.EncryptionKey})
	restored := second.Restoring()
	assert.DeepEqual(t, restored.EncryptionKeys(), []string{second.EncryptionKey, first.EncryptionKey})

	third := stagesOf(t, restored, Encryption, defaults())
	assert.Check(t, slices.Contains(third[2].EncryptionKeys(), first.EncryptionKey), "dropped before the Secrets are rewritten")
	assert.DeepEqual(t, third[4].EncryptionKeys(), []string{third[4].EncryptionKey})
	assert.DeepEqual(t, third[4].RetiredKeys, []string{first.EncryptionKey, second.EncryptionKey})
}

func TestCheckServerFindsANodeThatIsAStageBehind(t *testing.T) {
	all := stagesOf(t, newSecrets(t, defaults()), CAs, defaults())
	check := func(want, server *Secrets) error {
		pair := issue(t, server, kubelet(), defaults())
		pair.Cert += server.Bridges
		served, err := pair.TLS()
		assert.NilError(t, err)
		near, far := net.Pipe()
		defer func() { _ = near.Close() }()
		go func() {
			_ = tls.Server(far, &tls.Config{
				Certificates: []tls.Certificate{served}, ClientCAs: pool(server.Trusted(ClusterCA)),
				ClientAuth: tls.RequestClientCert, SessionTicketsDisabled: true,
			}).Handshake()
			_ = far.Close()
		}()
		return want.CheckServer(t.Context(), near, ClusterCA)
	}
	for i, complaint := range []string{"does not accept clients of CN=kubernetes-2030", "comes from CN=kubernetes,", "still accepts clients of CN=kubernetes"} {
		assert.NilError(t, check(all[i+1], all[i+1]))
		assert.ErrorContains(t, check(all[i+1], all[i]), complaint)
	}
}
