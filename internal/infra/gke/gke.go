// Package gke finds the API of a cluster on Google Kubernetes Engine, and logs in to it.
package gke

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"k8s.io/client-go/rest"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/wait"
)

const (
	// endpointVariable is gcloud's.
	endpointVariable = "CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER"
	callLimit        = 30 * time.Second
	logIn            = "run gcloud auth application-default login, or set GOOGLE_APPLICATION_CREDENTIALS"
)

// cluster has the fields of Google's Cluster that say how to reach it.
type cluster struct {
	Status     string `json:"status"`
	Endpoint   string `json:"endpoint"`
	MasterAuth struct {
		ClusterCACertificate []byte `json:"clusterCaCertificate"`
	} `json:"masterAuth"`
	Endpoints struct {
		DNS struct {
			Endpoint string `json:"endpoint"`
		} `json:"dnsEndpointConfig"`
		IP struct {
			Enabled *bool `json:"enabled"`
		} `json:"ipEndpointsConfig"`
	} `json:"controlPlaneEndpointsConfig"`
}

// Access uses Application Default Credentials. Tokens are kept in memory, and renewed as they expire.
func Access(ctx context.Context, file *config.GKE) (*rest.Config, error) {
	// The source of tokens keeps its context for as long as it is used.
	lasting := context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Timeout: callLimit})
	tokens, err := google.DefaultTokenSource(lasting, "https://www.googleapis.com/auth/cloud-platform", "https://www.googleapis.com/auth/userinfo.email")
	if err != nil {
		return nil, fail.Refused.Errorf("finding credentials for Google Cloud: %w", err).Then(logIn)
	}
	tokens = oauth2.ReuseTokenSource(nil, tokens)
	var found cluster
	err = wait.Paced(ctx, "Google's API", callLimit, time.Second, func(ctx context.Context) error {
		return get(ctx, oauth2.NewClient(lasting, tokens), file, &found)
	})
	if refusal, refused := errors.AsType[*fail.Error](err); refused {
		return nil, refusal
	}
	if err != nil {
		return nil, fail.Failed.Errorf("%w", err).Then("check the network, then try again")
	}
	access, err := found.access(file)
	if err == nil {
		access.Wrap(func(next http.RoundTripper) http.RoundTripper { return &oauth2.Transport{Source: tokens, Base: next} })
	}
	return access, err
}

func get(ctx context.Context, client *http.Client, file *config.GKE, into *cluster) error {
	name := fmt.Sprintf("projects/%s/locations/%s/clusters/%s", file.Project, file.Location, file.Cluster)
	address, err := url.JoinPath(cmp.Or(os.Getenv(endpointVariable), "https://container.googleapis.com"), "v1", name)
	if err != nil {
		return wait.Permanent(fail.Invalid.Errorf("%s is not a URL", endpointVariable).Then("correct it, or unset it"))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return wait.Permanent(err)
	}
	response, err := client.Do(request)
	if refusal, refused := errors.AsType[*oauth2.RetrieveError](err); refused && refusal.Response.StatusCode < 500 {
		return wait.Permanent(fail.Refused.Errorf("logging in to Google Cloud: %w", refusal).Then(logIn))
	}
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body := json.NewDecoder(io.LimitReader(response.Body, 4<<20))
	if response.StatusCode == http.StatusOK {
		return body.Decode(into)
	}
	var answer struct {
		Error struct{ Message string }
	}
	_ = body.Decode(&answer) // without a message, the status serves
	refusal := fail.Refused.Errorf("reading %s: %s", name, cmp.Or(answer.Error.Message, response.Status))
	switch code := response.StatusCode; {
	case code == http.StatusTooManyRequests || code >= 500:
		return refusal.Err
	case code == http.StatusUnauthorized:
		return wait.Permanent(refusal.Then(logIn))
	case code == http.StatusForbidden:
		return wait.Permanent(refusal.Then("check the project's ID, and that your account has container.clusters.get there"))
	}
	return wait.Permanent(refusal.Then("check project, location and cluster; a zonal cluster's location is its zone"))
}

func (c cluster) access(file *config.GKE) (*rest.Config, error) {
	const dnsSuffix = ".gke.goog"
	// The DNS endpoint has a certificate from a public CA, and every other one from the cluster's.
	own := rest.TLSClientConfig{CAData: c.MasterAuth.ClusterCACertificate}
	withoutIP := c.Endpoints.IP.Enabled != nil && !*c.Endpoints.IP.Enabled
	switch host, _, _ := strings.Cut(file.Endpoint, ":"); {
	case c.Status == "PROVISIONING" || c.Status == "STOPPING" || c.Endpoint+c.Endpoints.DNS.Endpoint == "":
		return nil, fail.Refused.Errorf("cluster %s has no API to reach: its status is %s", file.Cluster, c.Status).Then("wait until it is RUNNING")
	case strings.HasSuffix(host, dnsSuffix):
		return &rest.Config{Host: "https://" + file.Endpoint}, nil
	case file.Endpoint != "" && withoutIP:
		return &rest.Config{Host: "https://" + file.Endpoint, TLSClientConfig: rest.TLSClientConfig{ServerName: c.Endpoints.DNS.Endpoint}}, nil
	case file.Endpoint != "":
		// The address may be a tunnel's, which no certificate names.
		own.ServerName = c.Endpoint
		return &rest.Config{Host: "https://" + file.Endpoint, TLSClientConfig: own}, nil
	case !file.DNSEndpoint && !withoutIP:
		return &rest.Config{Host: "https://" + c.Endpoint, TLSClientConfig: own}, nil
	case c.Endpoints.DNS.Endpoint == "":
		return nil, fail.Refused.Errorf("cluster %s has no DNS endpoint", file.Cluster).Then("enable it, or take dnsEndpoint out of the file")
	}
	return &rest.Config{Host: "https://" + c.Endpoints.DNS.Endpoint}, nil
}
