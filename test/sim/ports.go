package sim

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"

	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/host"
	"slipway/internal/pki"
)

const kubeletPort = 10250

// listeners gives the component behind each port but the API's.
var listeners = map[int]string{
	distro.EtcdClientPort: etcdServer, distro.EtcdPeerPort: etcdServer, 2381: etcdServer,
	10248: kubelet, kubeletPort: kubelet, 10256: kubeProxy,
	base.ControllerManagerPort: controllerManager, base.SchedulerPort: scheduler,
	16444: nodeBalancer,
}

// listener returns the process that has the port at an address, as the machine sees it, and the machine that it runs on.
func (m *Machine) listener(hostPort string) (*Machine, *daemon, error) {
	address, portText, _ := net.SplitHostPort(hostPort)
	target := m
	if address != loopback {
		target = m.world.machineAt(address)
	}
	if !target.up() {
		return nil, nil, fmt.Errorf("dial %s: %w", hostPort, host.ErrNoRoute)
	}
	port, _ := strconv.Atoi(portText)
	component := listeners[port]
	if port == m.world.config.Kubernetes.API.Port {
		component = apiServer
	}
	d := target.daemons[component]
	if d == nil || d.failure != nil || m.world.now.Before(d.listensAt) {
		return nil, nil, fmt.Errorf("dial %s: %w", hostPort, host.ErrClosedPort)
	}
	return target, d, nil
}

func (h sshHost) Probes() *http.Client { return &http.Client{Transport: prober{h}} }

// prober answers health probes.
type prober struct{ sshHost }

func (p prober) RoundTrip(request *http.Request) (*http.Response, error) {
	response := &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}
	err := p.over(request.Context(), read(p.name, request.URL.Host), func(m *Machine) error {
		target, d, err := m.listener(request.URL.Host)
		if err != nil {
			return err
		}
		// HAProxy answers only under the digest of the configuration that it runs.
		outdated := d.component == nodeBalancer && !strings.Contains(d.settings, request.URL.Path)
		if outdated || !target.healthy(d.component) {
			response.StatusCode = http.StatusServiceUnavailable
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return response, nil
}

// Dial reaches a server that shakes hands with the certificates that its process loaded, and says no more.
func (h sshHost) Dial(ctx context.Context, address string) (net.Conn, error) {
	var server *daemon
	err := h.over(ctx, read(h.name, address), func(m *Machine) (err error) {
		_, server, err = m.listener(address)
		return err
	})
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	go func() {
		defer func() { _ = far.Close() }()
		settings := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return server.serverTLS() }}
		// The client judges the handshake.
		_ = tls.Server(far, settings).Handshake()
	}()
	return near, nil
}

// serverTLS fails under RKE2, whose own certificates are not simulated.
func (d *daemon) serverTLS() (*tls.Config, error) {
	name, signer := "apiserver", pki.ClusterCA
	switch d.component {
	case kubelet:
		name = "kubelet"
	case etcdServer:
		name, signer = "etcd/server", pki.EtcdCA
	}
	stem := base.PKIDir + "/" + name
	certificate, err := tls.X509KeyPair([]byte(d.files[stem+".crt"].text()), []byte(d.files[stem+".key"].text()))
	if err != nil {
		return nil, err
	}
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM([]byte(d.files[base.CAPath(signer)].text()))
	return &tls.Config{
		Certificates: []tls.Certificate{certificate}, ClientCAs: clients, ClientAuth: tls.RequestClientCert,
		SessionTicketsDisabled: true, CurvePreferences: []tls.CurveID{tls.X25519},
	}, nil
}
