// Package kube talks to a cluster's API: it applies objects, registers nodes and runs smoke tests.
package kube

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"slipway/internal/failpoint"
	"slipway/internal/pki"
)

const (
	fieldManager   = "slipway"
	requestTimeout = 15 * time.Second
)

// Dialer opens a connection to a host:port.
type Dialer func(ctx context.Context, address string) (net.Conn, error)

// Client is an authenticated connection to one API endpoint.
type Client struct {
	config  *rest.Config
	typed   kubernetes.Interface
	dynamic dynamic.Interface
	mapper  *restmapper.DeferredDiscoveryRESTMapper

	discovering sync.Mutex
	discovered  time.Time
}

// New returns a client that logs in with a certificate and connects through dial. It dials nothing yet.
func New(hostPort, ca string, credentials pki.Pair, dial Dialer) (*Client, error) {
	return FromConfig(&rest.Config{
		Host:            "https://" + hostPort,
		TLSClientConfig: rest.TLSClientConfig{CAData: []byte(ca), CertData: []byte(credentials.Cert), KeyData: []byte(credentials.Key)},
		Dial:            func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) },
		// The dialer decides the route; a proxy from the environment would bypass it.
		Proxy: func(*http.Request) (*url.URL, error) { return nil, nil },
	})
}

// FromConfig returns a client for any REST configuration, which it modifies.
func FromConfig(config *rest.Config) (*Client, error) {
	config.QPS = -1
	config.Timeout = requestTimeout
	config.UserAgent = fieldManager
	config.WarningHandler = rest.NoWarnings{}
	config.Wrap(failpoint.Writes)
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	typed, err := kubernetes.NewForConfigAndClient(config, shared)
	if err != nil {
		return nil, err
	}
	untyped, err := dynamic.NewForConfigAndClient(config, shared)
	if err != nil {
		return nil, err
	}
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(typed.Discovery()))
	return &Client{config: config, typed: typed, dynamic: untyped, mapper: mapper}, nil
}

// Config returns a copy of the REST configuration, for libraries that make their own clients.
func (c *Client) Config() *rest.Config { return rest.CopyConfig(c.config) }

// Identity returns the UID of the kube-system namespace, which lasts as long as the cluster.
func (c *Client) Identity(ctx context.Context) (string, error) {
	namespace, err := c.typed.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return string(namespace.UID), nil
}

// Version returns the API server's, without a leading v.
func (c *Client) Version() (string, error) {
	info, err := c.typed.Discovery().ServerVersion()
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(info.GitVersion, "v"), nil
}

// Ready asks the API server whether it is fit to serve.
func (c *Client) Ready(ctx context.Context) error {
	return c.typed.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
}
