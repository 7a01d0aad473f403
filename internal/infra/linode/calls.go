package linode

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/linode/linodego/v2"

	"slipway/internal/fail"
	"slipway/internal/infra/cloud"
)

const tokenAdvice = "set LINODE_TOKEN to a personal access token that can write Linodes, VPCs, Firewalls and NodeBalancers, " +
	"and read Account, IPs, Images and Volumes"

// request is one call of the SDK.
type request[T any] func(*linodego.Client) (T, error)

// send makes one attempt.
func send[T any](d *driver, do request[T]) (none T, _ error) {
	api, err := d.connect()
	if err != nil {
		return none, err
	}
	result, err := do(api)
	failure, ok := errors.AsType[*apiError](err)
	switch {
	case !ok:
		return result, err
	case failure.status == http.StatusUnauthorized || failure.status == http.StatusForbidden:
		return none, fail.Refused.Errorf("the token in LINODE_TOKEN was rejected: %w", failure).Then("%s", tokenAdvice)
	}
	return none, failure
}

// call is for a request that is safe to repeat.
func call[T any](ctx context.Context, d *driver, do request[T]) (T, error) {
	return cloud.Retry(ctx, transient, func() (T, error) { return send(d, do) })
}

// lister is a method of the SDK that reads every page of a list.
type lister[T any] func(*linodego.Client, context.Context, *linodego.ListOptions) ([]T, error)

// filter narrows a list. Its zero value lets all through.
type filter struct {
	Label  string `json:"label,omitempty"`
	Tag    string `json:"tags,omitempty"`
	Public *bool  `json:"is_public,omitempty"`
}

func list[T any](ctx context.Context, d *driver, read lister[T], only filter) ([]T, error) {
	var header []byte
	if only != (filter{}) {
		header, _ = json.Marshal(only)
	}
	// The SDK leaves its place in the options, so each attempt needs new ones.
	return call(ctx, d, func(api *linodego.Client) ([]T, error) {
		return read(api, ctx, &linodego.ListOptions{PageSize: 500, Filter: string(header)})
	})
}

// under binds a list of something's parts to that thing's ID.
func under[T any](read func(*linodego.Client, context.Context, int, *linodego.ListOptions) ([]T, error), id int) lister[T] {
	return func(api *linodego.Client, ctx context.Context, options *linodego.ListOptions) ([]T, error) {
		return read(api, ctx, id, options)
	}
}

// create makes something at most once. After a failure it looks in the list for the item that is accepts.
func create[T any](ctx context.Context, d *driver, read lister[T], only filter, is func(T) bool, do request[*T]) (*T, error) {
	return cloud.Once(ctx, transient, func() (*T, error) {
		items, err := list(ctx, d, read, only)
		return cloud.First(items, is), err
	}, func() (*T, error) { return send(d, do) })
}

// remove counts what is gone already as deleted.
func remove(ctx context.Context, d *driver, do func(*linodego.Client) error) error {
	_, err := call(ctx, d, func(api *linodego.Client) (struct{}, error) { return struct{}{}, do(api) })
	if hasStatus(err, http.StatusNotFound) {
		return nil
	}
	return err
}
