package kube

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	clientspdy "k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// exec runs argv in a pod and returns its output.
func (c *Client) exec(ctx context.Context, namespace, pod string, argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	tlsConfig, err := rest.TLSConfigFor(c.config)
	if err != nil {
		return "", err
	}
	route := spdy.RoundTripperConfig{TLS: tlsConfig, Proxier: c.config.Proxy}
	if c.config.Dial != nil {
		// client-go's own executors ignore a custom dialer.
		route = spdy.RoundTripperConfig{UpgradeTransport: &http.Transport{DialContext: c.config.Dial, TLSClientConfig: tlsConfig}}
	}
	transport, err := spdy.NewRoundTripperWithConfig(route)
	if err != nil {
		return "", err
	}
	authenticated, err := rest.HTTPWrappersForConfig(c.config, transport)
	if err != nil {
		return "", err
	}
	url := c.typed.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Command: argv, Stdout: true, Stderr: true}, scheme.ParameterCodec).URL()
	executor, err := remotecommand.NewSPDYExecutorForTransports(authenticated, clientspdy.NewUpgraderForStreaming(transport),
		http.MethodPost, url)
	if err != nil {
		return "", err
	}
	var stdout, stderr bytes.Buffer
	if err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &stdout, Stderr: &stderr}); err != nil {
		if ctx.Err() != nil {
			// The streams may still be written to.
			return "", err
		}
		return "", fmt.Errorf("%s: %w: %s", argv[0], err, strings.TrimSpace(stderr.String()+stdout.String()))
	}
	return stdout.String(), nil
}
