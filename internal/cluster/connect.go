package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/kube"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/wait"
)

const (
	parallelHosts = 128
	// headStart is how long a control plane may keep silent before the next is asked too.
	headStart = time.Second
	apiLimit  = 3 * time.Minute
	// ownCertificateLife bounds the certificates that slipway makes for one run and never stores.
	ownCertificateLife = 12 * time.Hour
)

// conn returns the one connection to the machine.
func (c *Cluster) conn(machine string) *host.SSH {
	if worker, adopted := c.adopted[machine]; adopted {
		return worker.conn
	}
	return c.machineConn(machine)
}

// awaitLogin allows for an sshd that is still starting, but not for one that is the wrong one.
func (c *Cluster) awaitLogin(ctx context.Context, machine string, limit time.Duration) error {
	return wait.Until(ctx, "SSH", limit, func(ctx context.Context) error {
		err := c.conn(machine).Connect(ctx)
		if fail.HasNext(err) {
			return wait.Permanent(err)
		}
		return err
	})
}

func (c *Cluster) trust(signer pki.Signer) *tls.Config {
	roots := x509.NewCertPool()
	if secrets := c.ledger.read().Secrets; secrets != nil {
		roots.AppendCertsFromPEM([]byte(secrets.Trusted(signer)))
	}
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
}

func (c *Cluster) installer(machine string) node.Installer {
	conn := c.conn(machine)
	// A probe carries nothing and goes to loopback on a verified host, and some components sign their own certificates.
	probing := &tls.Config{InsecureSkipVerify: true}
	if c.traits.ProbesNeedCertificate {
		probing.GetClientCertificate = c.probeCertificate
	}
	runID := c.ledger.read().revision().ID
	return node.Installer{Conn: conn, Fetch: c.fetchOne, RunID: runID, Probes: &http.Client{Transport: &http.Transport{
		DialContext:     func(ctx context.Context, _, address string) (net.Conn, error) { return conn.Dial(ctx, address) },
		TLSClientConfig: probing,
		IdleConnTimeout: time.Second,
	}}}
}

// ownCertificate issues a client certificate for this run. It is always ECDSA, which costs no time.
func (c *Cluster) ownCertificate(signer pki.Signer, groups ...string) (pki.Pair, error) {
	settings := c.config.PKI
	settings.Algorithm, settings.Validity.Duration = "ecdsa-p256", ownCertificateLife
	return c.ledger.read().Secrets.Issue(pki.Request{Signer: signer, CommonName: "slipway", Groups: groups, Client: true}, settings, c.options.Now())
}

// cachedClient is a client, and the time from which it is no longer given out.
type cachedClient struct {
	client  *kube.Client
	renewAt time.Time
}

// kubeClient returns the client for the key. It makes a new one when half of the certificate's life has passed,
// so a run may last any time, and whoever gets a client can use it for hours.
func (c *Cluster) kubeClient(key, hostPort string, dial kube.Dialer) (*kube.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Each stage of a rotation needs a client of its own.
	trusted := c.ledger.read().Secrets.Trusted(pki.ClusterCA)
	key += trusted
	// Round drops the monotonic clock, which stands still while this computer sleeps.
	now := c.options.Now().Round(0)
	if cached := c.clients[key]; now.Before(cached.renewAt) {
		return cached.client, nil
	}
	// system:masters works before, and in spite of, any role binding.
	credentials, err := c.ownCertificate(pki.ClusterCA, "system:masters")
	if err != nil {
		return nil, err
	}
	client, err := kube.New(hostPort, trusted, credentials, dial)
	if err != nil {
		return nil, err
	}
	c.clients[key] = cachedClient{client: client, renewAt: now.Add(ownCertificateLife / 2)}
	return client, nil
}

// api is a client of one control plane's API server.
type api struct {
	*kube.Client
	controlPlane string
}

// readyAPI returns the first of the control planes whose API server is ready.
// It goes through SSH, so it works whatever the state of the load balancer.
func (c *Cluster) readyAPI(ctx context.Context, controlPlanes []string) (api, error) {
	ready, err := wait.First(ctx, controlPlanes, headStart, func(ctx context.Context, name string) (api, error) {
		client, err := c.kubeClient(name, c.apiAt("127.0.0.1"), c.conn(name).Dial)
		if err == nil {
			err = client.Ready(ctx)
		}
		if err != nil {
			return api{}, fmt.Errorf("%s: %.200w", name, err)
		}
		return api{client, name}, nil
	})
	if ready.Client == nil {
		return api{}, errors.Join(errors.New("no API server is ready"), err)
	}
	return ready, nil
}

// each runs work on all items at once and returns every failure, in order.
func each[T any](items []T, work func(T) error) error {
	return eachAt(items, func(_ int, item T) error { return work(item) })
}

func eachAt[T any](items []T, work func(int, T) error) error {
	return errors.Join(wait.EachOf(parallelHosts, items, work)...)
}

// silent reports, for each machine, whether slipway fails to log in to it.
func (c *Cluster) silent(ctx context.Context, names []string) []bool {
	silent := make([]bool, len(names))
	_ = eachAt(names, func(i int, name string) error {
		silent[i] = c.conn(name).Connect(ctx) != nil
		return nil
	})
	return silent
}

func dialDirectly(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}
