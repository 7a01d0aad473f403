package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"slipway/internal/etcd"
	"slipway/internal/firstboot"
	"slipway/internal/host"
	"slipway/internal/hostinfo"
	"slipway/internal/kube"
	"slipway/internal/pki"
)

// Settings are what an Access needs to know of the cluster.
type Settings struct {
	Credentials Credentials
	APIPort     int
	// Login is the SSH key that workers which joined by themselves accept.
	Login ssh.Signer
	// OldLogins are offered after it, for workers that have missed a rotation of that key.
	OldLogins []ssh.Signer
	// ProbesNeedCertificate is set where the API servers answer no anonymous request.
	ProbesNeedCertificate bool
	Log                   *slog.Logger
}

// overSSH reaches everything through the machines' SSH connections, so it needs no other port.
type overSSH struct {
	Settings

	mu      sync.Mutex
	routes  Routes
	workers map[Worker]*host.SSH
	clients map[clientKey]cachedClient
}

// clientKey holds the trusted CAs, because each stage of a rotation needs a client of its own.
type clientKey struct{ address, from, trusted string }

// cachedClient is a client, and the time from which it is no longer given out.
type cachedClient struct {
	client  *kube.Client
	renewAt time.Time
}

// OverSSH returns the Access to a real cluster. It reaches no machine until Route is called.
func OverSSH(settings Settings) Access {
	nowhere := host.NewSSH(func(context.Context) (host.Target, error) {
		return host.Target{}, errors.New("the provider could not say where the machines are")
	}, settings.Log)
	routes := Routes{Conn: func(string) *host.SSH { return nowhere }}
	return &overSSH{Settings: settings, routes: routes, workers: map[Worker]*host.SSH{}, clients: map[clientKey]cachedClient{}}
}

func (a *overSSH) Route(routes Routes) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.routes = routes
}

func (a *overSSH) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, conn := range a.workers {
		conn.Close()
	}
}

func (a *overSSH) Host(machine string) Host { return sshHost{a.conn(machine), a} }

// conn returns the one connection to the machine.
func (a *overSSH) conn(machine string) *host.SSH {
	a.mu.Lock()
	defer a.mu.Unlock()
	worker, selfJoined := a.routes.SelfJoined[machine]
	if !selfJoined {
		return a.routes.Conn(machine)
	}
	if a.workers[worker] == nil {
		target := host.Target{
			Address: net.JoinHostPort(worker.Address, "22"), HostKey: worker.HostKey,
			User: firstboot.User, Login: a.Login, MoreLogins: a.OldLogins, Via: a.dialFromGateway,
		}
		a.workers[worker] = host.NewSSH(func(context.Context) (host.Target, error) { return target, nil }, a.Log)
	}
	return a.workers[worker]
}

// dialFromGateway tries the control planes in turn, until one can say whether the address answers.
func (a *overSSH) dialFromGateway(ctx context.Context, address string) (conn net.Conn, err error) {
	a.mu.Lock()
	routes := a.routes
	a.mu.Unlock()
	err = errors.New("no control plane runs, and this worker is reached through one")
	for _, name := range routes.Gateways {
		conn, err = routes.Conn(name).Dial(ctx, address)
		if err == nil || errors.Is(err, host.ErrClosedPort) || errors.Is(err, host.ErrNoRoute) {
			break
		}
	}
	return conn, err
}

func (a *overSSH) API(controlPlane string) (API, error) {
	return a.Endpoint(net.JoinHostPort("127.0.0.1", strconv.Itoa(a.APIPort)), controlPlane)
}

// Endpoint makes a new client once half of the old one's certificate has run out.
// So a run may last any time, and whoever gets a client can use it for hours.
func (a *overSSH) Endpoint(address, from string) (API, error) {
	key := clientKey{address, from, a.Credentials.Trusted(pki.ClusterCA)}
	// Round drops the monotonic clock, which stands still while this computer sleeps.
	now := a.Credentials.Now().Round(0)
	a.mu.Lock()
	defer a.mu.Unlock()
	if cached := a.clients[key]; now.Before(cached.renewAt) {
		return kubeAPI{cached.client}, nil
	}
	client, err := a.Credentials.AdminClient(address, a.dialerFrom(from))
	if err != nil {
		return nil, err
	}
	a.clients[key] = cachedClient{client, now.Add(certificateLife / 2)}
	return kubeAPI{client}, nil
}

func (a *overSSH) dialerFrom(machine string) kube.Dialer {
	if machine == "" {
		return DialDirectly
	}
	return func(ctx context.Context, address string) (net.Conn, error) { return a.conn(machine).Dial(ctx, address) }
}

// DialDirectly dials from this computer.
func DialDirectly(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func (a *overSSH) Etcd(machine string) (Etcd, error) {
	settings, err := a.Credentials.clientTLS(pki.EtcdCA)
	if err != nil {
		return nil, err
	}
	return etcd.Client{Dial: a.conn(machine).Dial, TLS: settings}, nil
}

type kubeAPI struct{ *kube.Client }

func (k kubeAPI) Kube() *kube.Client { return k.Client }

type sshHost struct {
	*host.SSH
	access *overSSH
}

func (h sshHost) AwaitBoot(ctx context.Context) error { return host.AwaitBoot(ctx, h.SSH) }

func (h sshHost) Facts(ctx context.Context) (hostinfo.Facts, error) {
	return host.Gather(ctx, h.SSH, h.access.Credentials.Now)
}

func (h sshHost) Vitals(ctx context.Context, folders ...string) (hostinfo.Vitals, error) {
	return host.Examine(ctx, h.SSH, folders...)
}

func (h sshHost) Probes() *http.Client {
	// A probe carries nothing and goes to loopback on a verified host, and some components sign their own certificates.
	settings := &tls.Config{InsecureSkipVerify: true}
	if h.access.ProbesNeedCertificate {
		settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			// A user in no group may ask for health, and no more.
			return h.access.Credentials.certificate(pki.ClusterCA)
		}
	}
	return &http.Client{Transport: &http.Transport{
		DialContext:     func(ctx context.Context, _, address string) (net.Conn, error) { return h.Dial(ctx, address) },
		TLSClientConfig: settings,
		IdleConnTimeout: time.Second,
	}}
}
