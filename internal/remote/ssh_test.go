package remote

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/pki"
)

func TestARunOutlivesItsClientCertificate(t *testing.T) {
	cfg, err := config.Parse([]byte("{apiVersion: slipway/v1, name: demo, provider: {local: {}}}"), config.Source{Name: "test"})
	assert.NilError(t, err)
	secrets, err := pki.NewSecrets(cfg.PKI, time.Now())
	assert.NilError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(secrets.Trusted(pki.ClusterCA)))
	var passed atomic.Int64
	now := func() time.Time { return time.Now().Add(time.Duration(passed.Load())) }
	access := OverSSH(Settings{Credentials: Credentials{Secrets: func() *pki.Secrets { return secrets }, PKI: cfg.PKI, Now: now}})

	// Like an API server, this checks the client's certificate at each request, and not only when it connects.
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		options := x509.VerifyOptions{
			Roots: roots, CurrentTime: now(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		}
		if _, err := r.TLS.PeerCertificates[0].Verify(options); err != nil {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	pair, err := secrets.Issue(pki.Request{Signer: pki.ClusterCA, CommonName: "api", Names: []string{"127.0.0.1"}, Server: true}, cfg.PKI, time.Now())
	assert.NilError(t, err)
	serving, err := pair.TLS()
	assert.NilError(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{serving}, ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()

	for hour := range 72 {
		client, err := access.Endpoint(server.Listener.Addr().String(), "")
		assert.NilError(t, err)
		again, err := access.Endpoint(server.Listener.Addr().String(), "")
		assert.NilError(t, err)
		assert.Check(t, again == client, "a client is made for each call")
		// A step keeps the client that it was given for as long as it waits.
		passed.Add(int64(time.Hour))
		assert.NilError(t, client.Ready(t.Context()), "after %d hours", hour+1)
	}
}
