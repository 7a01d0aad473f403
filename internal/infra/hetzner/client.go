package hetzner

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/time/rate"

	"slipway/internal/fail"
)

const (
	tokenVariable    = "HCLOUD_TOKEN"
	endpointVariable = "HCLOUD_ENDPOINT"
	makeToken        = "make a Read & Write API token in the project's Security settings, and export it as " + tokenVariable
)

func newClient(client *http.Client) (*hcloud.Client, error) {
	token := strings.TrimSpace(os.Getenv(tokenVariable))
	if token == "" {
		return nil, fail.Refused.Errorf("%s is not set", tokenVariable).Then(makeToken)
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, fail.Refused.Errorf("%s holds characters that no token has", tokenVariable).Then(makeToken)
	}
	endpoint := cmp.Or(os.Getenv(endpointVariable), hcloud.Endpoint)
	if u, err := url.Parse(endpoint); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, fail.Refused.Errorf("%s is not a URL", endpointVariable).
			Then("unset it, or give one such as %s", hcloud.Endpoint)
	}
	return hcloud.NewClient(
		hcloud.WithToken(token),
		hcloud.WithEndpoint(endpoint),
		hcloud.WithApplication("slipway", ""),
		hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}),
		hcloud.WithHTTPClient(&http.Client{Transport: &throttle{next: client, pace: rate.NewLimiter(rate.Every(refill), 1)}}),
	), nil
}

const (
	// refill is how often a project regains one of its 3600 requests.
	refill = time.Second
	// reserve covers the requests that are under way, and leaves some for the project's other programs.
	reserve = 200
)

// throttle slows to the rate of refill while the project's allowance is nearly spent.
type throttle struct {
	next *http.Client
	pace *rate.Limiter
	low  atomic.Bool
}

func (t *throttle) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.low.Load() {
		if err := t.pace.Wait(request.Context()); err != nil {
			return nil, err
		}
	}
	response, err := t.next.Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return nil, wrapped.Err // the outer client names the request again
	} else if err != nil {
		return nil, err
	}
	if remaining, err := strconv.Atoi(response.Header.Get("RateLimit-Remaining")); err == nil {
		t.low.Store(remaining < reserve)
	}
	return response, nil
}
