// Package kube talks to a cluster's API: it applies objects, registers nodes and runs smoke tests.
package kube

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"time"

	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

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
}

// New dials nothing yet.
func New(hostPort, ca string, credentials pki.Pair, dial Dialer) (*Client, error) {
	config := &rest.Config{
		Host:            "https://" + hostPort,
		TLSClientConfig: rest.TLSClientConfig{CAData: []byte(ca), CertData: []byte(credentials.Cert), KeyData: []byte(credentials.Key)},
		Dial:            func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) },
		// The dialer decides the route; a proxy from the environment would bypass it.
		Proxy:          func(*http.Request) (*url.URL, error) { return nil, nil },
		QPS:            -1,
		Timeout:        requestTimeout,
		UserAgent:      fieldManager,
		WarningHandler: rest.NoWarnings{},
	}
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
	return &Client{config, typed, untyped, restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(typed.Discovery()))}, nil
}

// Ready asks the API server whether it is fit to serve.
func (c *Client) Ready(ctx context.Context) error {
	return c.typed.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
}
