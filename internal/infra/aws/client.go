package aws

import (
	"context"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	sdkconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	throttle "golang.org/x/time/rate"

	"slipway/internal/fail"
)

const giveCredentials = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (and AWS_SESSION_TOKEN, if they are temporary), or AWS_PROFILE"

// connect reads the credentials and makes the clients, the first time.
func (d *driver) connect(ctx context.Context) error {
	return d.connecting.Do(ctx, func() error {
		if d.ec2 != nil {
			return nil
		}
		cfg, err := d.sdkConfig(ctx)
		if err != nil {
			return fail.Refused.Errorf("read the AWS configuration: %w", err).Then(giveCredentials)
		}
		if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
			return fail.Refused.Errorf("found no AWS credentials: %w", err).Then(giveCredentials)
		}
		cfg.HTTPClient, cfg.RetryMaxAttempts = d.HTTP, 0
		cfg.Retryer = func() sdk.Retryer { return sdk.NopRetryer{} }
		d.ec2 = ec2.NewFromConfig(cfg, ec2.WithAPIOptions(pacer()))
		d.elb, d.iam = elb.NewFromConfig(cfg), iam.NewFromConfig(cfg)
		// The price list of every region is served from few.
		d.pricing = pricing.NewFromConfig(cfg, func(o *pricing.Options) { o.Region = "us-east-1" })
		return nil
	})
}

func (d *driver) sdkConfig(ctx context.Context) (sdk.Config, error) {
	region, quiet := sdkconfig.WithRegion(d.file.Region), sdkconfig.WithLogger(logging.Nop{})
	if cfg, err := sdkconfig.LoadDefaultConfig(ctx, region, quiet, sdkconfig.WithHTTPClient(d.HTTP)); err == nil {
		return cfg, nil
	}
	// Where a CA bundle is configured, the SDK fetches credentials with no client but its own.
	return sdkconfig.LoadDefaultConfig(ctx, region, quiet)
}

// pacer keeps changes inside EC2's token buckets, which are shared with whatever else uses the account.
func pacer() func(*middleware.Stack) error {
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
