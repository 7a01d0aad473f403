package aws

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"slipway/internal/infra/cloud"
	"slipway/internal/wait"
)

const (
	pollPause = 2 * time.Second
	// listingLag is how long something new may be missing from a list.
	listingLag = 20 * time.Second
)

// operation is a method of any of the SDK's clients.
type operation[In, Out, Options any] = func(context.Context, *In, ...func(*Options)) (*Out, error)

// read makes a request that is safe to repeat.
func read[In, Out, Options any](ctx context.Context, op operation[In, Out, Options], in *In) (*Out, error) {
	out, err := cloud.Retry(ctx, transient, func() (*Out, error) { return op(ctx, in) })
	return out, explain(err)
}

// change makes a request that is safe to repeat and may name something new. The codes mean that it was done before.
func change[In, Out, Options any](ctx context.Context, op operation[In, Out, Options], in *In, done ...string) error {
	_, err := cloud.Retry(ctx, unsettled, func() (*Out, error) {
		out, err := op(ctx, in)
		if is(err, done...) {
			return out, nil
		}
		return out, err
	})
	return explain(err)
}

// drop deletes something that may be gone already.
func drop[In, Out, Options any](ctx context.Context, op operation[In, Out, Options], in *In) error {
	_, err := read(ctx, op, in)
	return unlessMissing(err)
}

type paginator[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (*Page, error)
}

// all reads every page.
func all[Page, Options, Item any](ctx context.Context, pages paginator[Page, Options], items func(*Page) []Item) (list []Item, _ error) {
	for pages.HasMorePages() {
		page, err := cloud.Retry(ctx, transient, func() (*Page, error) { return pages.NextPage(ctx) })
		if err != nil {
			return nil, explain(err)
		}
		list = append(list, items(page)...)
	}
	return list, nil
}

// once is cloud.Once for lists that lag: after a create that may have worked, an empty list is not believed at once.
func once[T any](ctx context.Context, find, create func() (*T, error)) (*T, error) {
	var doubt bool
	made, err := cloud.Once(ctx, unsettled, func() (*T, error) {
		if !doubt {
			return nil, nil
		}
		found, err := appears(ctx, find)
		doubt = err != nil
		return found, err
	}, func() (*T, error) {
		made, err := create()
		doubt = err != nil && !throttled(err) && !denied(err) && !missing(err) && !unknownProfile(err)
		return made, err
	})
	return made, explain(err)
}

var errUnlisted = errors.New("it is not listed")

// appears returns nil if find sees nothing for as long as a list may lag.
func appears[T any](ctx context.Context, find func() (*T, error)) (found *T, err error) {
	_ = wait.Paced(ctx, "a listing", listingLag, pollPause, func(context.Context) error {
		found, err = find()
		if found == nil && err == nil {
			return errUnlisted
		}
		return nil
	})
	return found, errors.Join(err, ctx.Err())
}

// poll waits on a condition. A request that fails has had its retries, so check returns that apart, and it ends the wait.
func poll(ctx context.Context, what string, limit, pause time.Duration, check func() (pending string, _ error)) error {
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

func filter(name string, values ...string) []types.Filter {
	return []types.Filter{{Name: &name, Values: values}}
}

// inOrder stops at the first failure.
func inOrder(actions ...func() error) error {
	for _, action := range actions {
		if err := action(); err != nil {
			return err
		}
	}
	return nil
}

func onlyIf[T any](condition bool, item *T) *T {
	if condition {
		return item
	}
	return nil
}
