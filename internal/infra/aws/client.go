package aws

import (
	"context"
	"errors"
	"net"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	sdkconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/smithy-go/logging"

	"slipway/internal/fail"
	"slipway/internal/infra/aws/request"
)

// connect reads the credentials and makes the clients, the first time.
func (d *driver) connect(ctx context.Context) error {
	return d.connecting.Do(ctx, func() error {
		if d.ec2 != nil {
			return nil
		}
		cfg, err := d.sdkConfig(ctx)
		if err != nil {
			return fail.Refused.Errorf("read the AWS configuration: %w", err).Then(request.GiveCredentials)
		}
		if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
			return fail.Refused.Errorf("found no AWS credentials: %w", err).Then(request.GiveCredentials)
		}
		cfg.HTTPClient, cfg.RetryMaxAttempts = d.HTTP, 0
		cfg.Retryer = func() sdk.Retryer { return sdk.NopRetryer{} }
		d.ec2 = ec2.NewFromConfig(cfg, ec2.WithAPIOptions(request.Pacer()))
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

// blameRegion is for the first request. A region that does not exist has no host, and one that the account has not
// enabled rejects its credentials.
func (d *driver) blameRegion(err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
		return fail.Refused.Errorf("found no region %s: %w", d.file.Region, err).
			Then("check provider.aws.region and this computer's DNS; `aws ec2 describe-regions` lists the regions")
	}
	if refusal, ok := errors.AsType[*fail.Error](err); ok && errors.Is(err, request.ErrRejected) {
		return fail.Refused.Errorf("%w", refusal.Err).Then("%s, and that the account has enabled %s", refusal.Next, d.file.Region)
	}
	return err
}
