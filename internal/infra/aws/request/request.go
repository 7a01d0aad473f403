// Package request sends requests to AWS: it paces and retries them, allows for eventual consistency, and explains their errors.
package request

import (
	"context"
	"errors"
	"time"

	"slipway/internal/infra/cloud"
	"slipway/internal/wait"
)

const (
	// PollPause is the usual pause between two polls.
	PollPause = 2 * time.Second
	// listingLag is how long something new may be missing from a list.
	listingLag = 20 * time.Second
)

// operation is a method of any of the SDK's clients.
type operation[In, Out, Options any] = func(context.Context, *In, ...func(*Options)) (*Out, error)

// Read makes a request that is safe to repeat.
func Read[In, Out, Options any](ctx context.Context, op operation[In, Out, Options], in *In) (*Out, error) {
	out, err := cloud.Retry(ctx, transient, func() (*Out, error) { return op(ctx, in) })
	return out, Explain(err)
}

// Change makes a request that is safe to repeat and may name something new. The codes mean that it was done before.
func Change[In, Out, Options any](ctx context.Context, op operation[In, Out, Options], in *In, done ...string) error {
	_, err := cloud.Retry(ctx, Unsettled, func() (*Out, error) {
		out, err := op(ctx, in)
		if HasCode(err, done...) {
			return out, nil
		}
		return out, err
	})
	return Explain(err)
}

// Delete deletes something that may be gone already.
func Delete[In, Out, Options any](ctx context.Context, op operation[In, Out, Options], in *In) error {
	_, err := Read(ctx, op, in)
	return UnlessMissing(err)
}

type paginator[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (*Page, error)
}

// AllPages reads every page.
func AllPages[Page, Options, Item any](ctx context.Context, pages paginator[Page, Options], items func(*Page) []Item) (list []Item, _ error) {
	for pages.HasMorePages() {
		page, err := cloud.Retry(ctx, transient, func() (*Page, error) { return pages.NextPage(ctx) })
		if err != nil {
			return nil, Explain(err)
		}
		list = append(list, items(page)...)
	}
	return list, nil
}

// CreateOnce is cloud.Once for lists that lag: after a create that may have worked, an empty list is not believed at once.
func CreateOnce[T any](ctx context.Context, find, create func() (*T, error)) (*T, error) {
	var doubt bool
	made, err := cloud.Once(ctx, Unsettled, func() (*T, error) {
		if !doubt {
			return nil, nil
		}
		found, err := AwaitListed(ctx, find)
		doubt = err != nil
		return found, err
	}, func() (*T, error) {
		made, err := create()
		doubt = err != nil && !throttled(err) && !Denied(err) && !missing(err) && !UnknownProfile(err)
		return made, err
	})
	return made, Explain(err)
}

// ErrUnlisted means that a list does not show something yet.
var ErrUnlisted = errors.New("it is not listed")

// AwaitListed returns nil if find sees nothing for as long as a list may lag.
func AwaitListed[T any](ctx context.Context, find func() (*T, error)) (found *T, err error) {
	_ = wait.Paced(ctx, "a listing", listingLag, PollPause, func(context.Context) error {
		found, err = find()
		if found == nil && err == nil {
			return ErrUnlisted
		}
		return nil
	})
	return found, errors.Join(err, ctx.Err())
}

// Poll waits on a condition. A request that fails has had its retries, so check returns that apart, and it ends the wait.
func Poll(ctx context.Context, what string, limit, pause time.Duration, check func() (pending string, _ error)) error {
	return wait.Paced(ctx, what, limit, pause, func(context.Context) error {
		switch pending, err := check(); {
		case err != nil:
			return wait.Permanent(err)
		case pending != "":
			return errors.New(pending)
		}
		return nil
	})
}
