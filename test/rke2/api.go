//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// localAPI is the API server where there is one, and the balancer elsewhere.
	localAPI      = "https://127.0.0.1:6443"
	agentServerCA = agentDir + "/server-ca.crt"
	agentClientCA = agentDir + "/client-ca.crt"
	nodesPath     = "/api/v1/nodes"
	secretsPath   = "/api/v1/namespaces/kube-system/secrets"
)

// client speaks JSON to the API server, a supervisor or a health endpoint.
type client struct {
	http          *http.Client
	base          string
	authorization string
}

type statusError struct {
	code int
	text string
}

func (e statusError) Error() string {
	return fmt.Sprintf("%d %s: %s", e.code, http.StatusText(e.code), e.text)
}

func hasStatus(err error, code int) bool {
	var status statusError
	return errors.As(err, &status) && status.code == code
}

func newClient(base string, settings *tls.Config) client {
	dialer := &net.Dialer{Timeout: 3 * time.Second}
	transport := &http.Transport{TLSClientConfig: settings, DialContext: dialer.DialContext, IdleConnTimeout: 10 * time.Second}
	return client{base: base, http: &http.Client{Transport: transport, Timeout: 10 * time.Second}}
}

func apiAs(identity string) client {
	return newClient(localAPI, clientTLS(read(agentServerCA), identity))
}

// do sends in unless it is nil, and gives the reply as it is to an out of type *[]byte.
func (c client) do(ctx context.Context, method, path, contentType string, in, out any) (err error) {
	var body []byte
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/"+contentType)
	if c.authorization != "" {
		request.Header.Set("Authorization", c.authorization)
	}
	reply, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	if body, err = io.ReadAll(reply.Body); err != nil {
		return err
	}
	if reply.StatusCode >= http.StatusMultipleChoices {
		return statusError{reply.StatusCode, string(bytes.TrimSpace(body))}
	}
	switch out := out.(type) {
	case nil:
	case *[]byte:
		*out = body
	default:
		return json.Unmarshal(body, out)
	}
	return nil
}

func (c client) get(ctx context.Context, path string, out any) error {
	return c.do(ctx, http.MethodGet, path, "json", nil, out)
}

// find leaves out as it is if there is no such object.
func (c client) find(ctx context.Context, path string, out any) error {
	if err := c.get(ctx, path, out); !hasStatus(err, http.StatusNotFound) {
		return err
	}
	return nil
}

// put replaces the object, or makes it.
func (c client) put(ctx context.Context, collection, name string, object any) error {
	if err := c.do(ctx, http.MethodPut, collection+"/"+name, "json", object, nil); !hasStatus(err, http.StatusNotFound) {
		return err
	}
	return c.do(ctx, http.MethodPost, collection, "json", object, nil)
}

func (c client) delete(ctx context.Context, path string) error {
	if err := c.do(ctx, http.MethodDelete, path, "json", nil, nil); !hasStatus(err, http.StatusNotFound) {
		return err
	}
	return nil
}

func (c client) patchMetadata(ctx context.Context, path string, metadata map[string]any) error {
	return c.do(ctx, http.MethodPatch, path, "merge-patch+json", map[string]any{"metadata": metadata}, nil)
}

func (c client) nodes(ctx context.Context) ([]corev1.Node, error) {
	var list corev1.NodeList
	err := c.get(ctx, nodesPath, &list)
	return list.Items, err
}

func (c client) await(ctx context.Context, what, path string) error {
	return until(ctx, what, func(ctx context.Context) error { return c.get(ctx, path, nil) })
}

func internalIP(n corev1.Node) string {
	for _, address := range n.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			return address.Address
		}
	}
	return ""
}
