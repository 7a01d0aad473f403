package request

import (
	"context"
	"strings"

	"github.com/aws/smithy-go/middleware"
	throttle "golang.org/x/time/rate"
)

// Pacer keeps changes inside EC2's token buckets, which are shared with whatever else uses the account.
func Pacer() func(*middleware.Stack) error {
	launches, changes := throttle.NewLimiter(1.5, 4), throttle.NewLimiter(4, 40)
	pace := middleware.InitializeMiddlewareFunc("Pace", func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (out middleware.InitializeOutput, _ middleware.Metadata, err error) {
		switch operation := middleware.GetOperationName(ctx); {
		case operation == "RunInstances", operation == "StartInstances":
			err = launches.Wait(ctx)
		case !strings.HasPrefix(operation, "Describe"):
			err = changes.Wait(ctx)
		}
		if err != nil {
			return out, middleware.Metadata{}, err
		}
		return next.HandleInitialize(ctx, in)
	})
	return func(stack *middleware.Stack) error { return stack.Initialize.Add(pace, middleware.After) }
}
