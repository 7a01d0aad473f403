package hetzner

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"slipway/internal/fail"
	"slipway/internal/infra/cloud"
)

// transient ignores RateLimit-Reset, which is when the whole allowance will be back: up to an hour away.
func transient(err error) (again bool, after time.Duration) {
	answer, answered := errors.AsType[hcloud.Error](err)
	if !answered {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		_, malformed := errors.AsType[hcloud.ArgumentError](err)
		return !untrusted && !malformed && !fail.HasNext(err), 0
	}
	status := 0
	if response := answer.Response(); response != nil {
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		status, after = response.StatusCode, time.Duration(seconds)*time.Second
	}
	switch answer.Code {
	case hcloud.ErrorCodeLocked, hcloud.ErrorCodeConflict, hcloud.ErrorCodeRateLimitExceeded, hcloud.ErrorCodeTimeout:
		return true, after
	case hcloud.ErrorCodeResourceUnavailable, hcloud.ErrorCodePlacementError:
		return false, 0
	}
	return status >= http.StatusInternalServerError, after
}

// explain says what was being done, and what the user can do about Hetzner's answer.
func explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	answer, _ := errors.AsType[hcloud.Error](err)
	if action, failed := errors.AsType[hcloud.ActionError](err); failed {
		answer.Code = hcloud.ErrorCode(action.Code)
	}
	if details, ok := answer.Details.(hcloud.ErrorDetailsInvalidInput); ok {
		for _, field := range details.Fields {
			err = fmt.Errorf("%w; %s: %s", err, field.Name, strings.Join(field.Messages, ", "))
		}
	}
	cause := fail.Failed.Errorf("%s: %w", doing, err)
	switch answer.Code {
	case hcloud.ErrorCodeUnauthorized:
		return fail.Refused.Errorf("Hetzner rejects the token in %s", tokenVariable).Then(makeToken)
	case hcloud.ErrorCodeForbidden, "token_readonly":
		return cause.Then(makeToken)
	case hcloud.ErrorCodeResourceLimitExceeded:
		return cause.Then("ask Hetzner to raise the account's limit, then run the command again")
	case hcloud.ErrorCodeResourceUnavailable, hcloud.ErrorCodePlacementError:
		return cause.Then("Hetzner has no room for it now; run the command again later, or choose another type or location")
	case hcloud.ErrorCodeProtected:
		return cause.Then("turn its protection off in Hetzner's console, then run the command again")
	case hcloud.ErrorCodeRateLimitExceeded:
		return cause.Then("the project regains one request a second; stop what else is using them, then run the command again")
	}
	return cause.Err
}

// call repeats a request that is safe to repeat.
func call[T any](ctx context.Context, doing string, request func() (T, *hcloud.Response, error)) (T, error) {
	result, err := cloud.Retry(ctx, transient, func() (T, error) { return bare(request()) })
	return result, explain(doing, err)
}

// list reads every page.
func list[T any](ctx context.Context, what string, all func(context.Context) ([]T, error)) ([]T, error) {
	result, err := cloud.Retry(ctx, transient, func() ([]T, error) { return all(ctx) })
	return result, explain("list "+what, err)
}

func bare[T any](result T, _ *hcloud.Response, err error) (T, error) { return result, err }

func one(action *hcloud.Action, _ *hcloud.Response, err error) ([]*hcloud.Action, error) {
	return []*hcloud.Action{action}, err
}

// act repeats a request and waits for its actions. Done lists the answers which mean that an earlier attempt worked.
func (d *driver) act(ctx context.Context, doing string, request func() ([]*hcloud.Action, error), done ...hcloud.ErrorCode) error {
	actions, err := cloud.Retry(ctx, transient, request)
	if hcloud.IsError(err, done...) {
		return nil
	}
	if err != nil {
		return explain(doing, err)
	}
	return d.await(ctx, doing, actions...)
}

// attach is act for a request that joins something to the network.
func (d *driver) attach(ctx context.Context, doing string, request func() ([]*hcloud.Action, error), done hcloud.ErrorCode) error {
	return d.act(ctx, doing, func() ([]*hcloud.Action, error) {
		select {
		case d.attaching <- struct{}{}:
			defer func() { <-d.attaching }()
			return request()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}, done)
}
