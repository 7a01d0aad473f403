package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/pki"
)

func TestARunOutlivesItsClientCertificate(t *testing.T) {
	isolate(t)
	secrets := newTestSecrets(t)
	c := openWithSeparateEtcd(t, "ssh: {}", "plain", secrets)
	var passed atomic.Int64
	c.options.Now = func() time.Time { return time.Now().Add(time.Duration(passed.Load())) }

	// Like an API server, this checks the client's certificate at each request, and not only when it connects.
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		options := x509.VerifyOptions{
			Roots: c.trust(pki.ClusterCA).RootCAs, CurrentTime: c.options.Now(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		}
		if _, err := r.TLS.PeerCertificates[0].Verify(options); err != nil {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	pair, err := secrets.Issue(pki.Request{Signer: pki.ClusterCA, CommonName: "api", Names: []string{"127.0.0.1"}, Server: true}, c.config.PKI, time.Now())
	assert.NilError(t, err)
	serving, err := pair.TLS()
	assert.NilError(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{serving}, ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		return dialDirectly(ctx, server.Listener.Addr().String())
	}

	for hour := range 72 {
		client, err := c.kubeClient("cp-1", c.apiAt("127.0.0.1"), dial)
		assert.NilError(t, err)
		again, err := c.kubeClient("cp-1", c.apiAt("127.0.0.1"), dial)
		assert.NilError(t, err)
		assert.Check(t, again == client, "a client is made for each call")
		// A step keeps the client that it was given for as long as it waits.
		passed.Add(int64(time.Hour))
		assert.NilError(t, client.Ready(t.Context()), "after %d hours", hour+1)
	}
}
