package linode

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/linode/linodego/v2"
	"golang.org/x/time/rate"

	"slipway/internal/fail"
)

func connect(client *http.Client) (*linodego.Client, error) {
	token := strings.TrimSpace(os.Getenv(linodego.APIEnvVar))
	if token == "" || strings.ContainsFunc(token, unicode.IsControl) {
		return nil, fail.Refused.Errorf("%s holds no token", linodego.APIEnvVar).Then("%s", tokenAdvice)
	}
	// The SDK reads this itself, and panics if it does not parse.
	if _, err := url.Parse(os.Getenv(linodego.APIHostVar)); err != nil {
		return nil, fail.Refused.Errorf("%s is not a URL", linodego.APIHostVar).Then("correct it or unset it")
	}
	api, err := linodego.NewClient(&http.Client{Transport: &transport{
		client: client,
		// Each burst and its refill come to just under the limit: 20 in 15 s, 20, 200 and 1600 in a minute.
		creates: rate.NewLimiter(0.6, 10),
		images:  rate.NewLimiter(0.15, 10),
		lists:   rate.NewLimiter(2, 70),
		others:  rate.NewLimiter(20, 200),
	}})
	if err != nil {
		return nil, fmt.Errorf("setting up the Linode client: %w", err)
	}
	// LINODE_DEBUG would log user data, which holds a host key.
	api.SetToken(token).SetRetryCount(0).SetDebug(false).UseCache(false)
	return &api, nil
}

// transport keeps to the rate limits, and hands every failure to the SDK as an error. Given the response itself,
// the SDK would sleep and write to the global log even with no retries left.
type transport struct {
	client                         *http.Client
	creates, images, lists, others *rate.Limiter
}

func (t *transport) limiter(r *http.Request) *rate.Limiter {
	switch {
	case r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/linode/instances"):
		return t.creates
	case strings.HasSuffix(r.URL.Path, "/images"):
		return t.images
	case r.URL.Query().Has("page"):
		return t.lists
	}
	return t.others
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := t.limiter(r).Wait(r.Context()); err != nil {
		return nil, err
	}
	failure := &apiError{request: r.Method + " " + r.URL.Path}
	var body []byte
	response, err := t.client.Do(r)
	if err == nil {
		body, err = io.ReadAll(response.Body)
		_ = response.Body.Close()
	}
	if err != nil {
		failure.cause = err
		if errors.Unwrap(err) != nil {
			failure.cause = errors.Unwrap(err) // without the URL a second time
		}
		return nil, failure
	}
	if response.StatusCode < http.StatusMultipleChoices {
		response.Body = io.NopCloser(bytes.NewReader(body))
		return response, nil
	}
	var reasons linodego.APIError
	fromAPI := json.Unmarshal(body, &reasons) == nil && len(reasons.Errors) > 0
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	failure.status, failure.fromProxy, failure.after = response.StatusCode, !fromAPI, time.Duration(seconds)*time.Second
	failure.cause = fmt.Errorf("%d %s", response.StatusCode, cmp.Or(reasons.Error(), http.StatusText(response.StatusCode)))
	return nil, failure
}

type apiError struct {
	request string
	// status is 0 where no reply came.
	status    int
	fromProxy bool
	after     time.Duration
	cause     error
}

func (e *apiError) Error() string { return fmt.Sprintf("%s: %v", e.request, e.cause) }
func (e *apiError) Unwrap() error { return e.cause }

func hasStatus(err error, status int) bool {
	e, ok := errors.AsType[*apiError](err)
	return ok && e.status == status
}

// busy reports that a Linode has a job under way. The API has no error codes.
func busy(err error) bool {
	return hasStatus(err, http.StatusBadRequest) && strings.Contains(err.Error(), "Linode busy")
}

func transient(err error) (bool, time.Duration) {
	e, ok := errors.AsType[*apiError](err)
	if !ok {
		return false, 0
	}
	switch e.status {
	case 0, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return true, e.after
	case http.StatusBadRequest:
		return e.fromProxy || busy(e), e.after
	}
	return e.status >= http.StatusInternalServerError, e.after
}
