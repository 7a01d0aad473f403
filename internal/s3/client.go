package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
)

const (
	callLimit  = time.Minute
	quickReply = 15 * time.Second
	// slowReply gives a store the time to join the parts of a large object.
	slowReply = 5 * time.Minute
	attempts  = 5
)

var errCredentials = errors.New("no usable credentials")

// call bounds one request and its retries, and follows a store that says the bucket is in another region.
func (b *Bucket) call(ctx context.Context, request func(context.Context) error) error {
	return b.callWithin(ctx, callLimit, request)
}

func (b *Bucket) callWithin(ctx context.Context, limit time.Duration, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if err := b.connect(ctx); err != nil {
		return err
	}
	err := request(ctx)
	if region := regionOf(err); region != "" && b.cfg.Region == "" && region != b.client.Options().Region {
		b.client = sdk.New(b.client.Options(), func(o *sdk.Options) { o.Region = region })
		return request(ctx)
	}
	return err
}

func (b *Bucket) connect(ctx context.Context) error {
	if b.client == nil {
		settings, err := awsconfig.LoadDefaultConfig(ctx,
			awsconfig.WithRegion(b.cfg.Region), awsconfig.WithSharedConfigProfile(b.cfg.Profile),
			awsconfig.WithLogger(logging.Nop{}), awsconfig.WithHTTPClient(b.httpClient()),
			awsconfig.WithEC2IMDSClientEnableState(b.metadataService()))
		if err != nil {
			return fmt.Errorf("%w: %w", errCredentials, err)
		}
		b.client = sdk.NewFromConfig(settings, b.configure)
	}
	credentials, err := b.client.Options().Credentials.Retrieve(ctx)
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		// The SDK's error quotes what the program printed.
		return fmt.Errorf("%w: the profile's credential_process failed, or printed something other than credentials", errCredentials)
	} else if err != nil && b.metadataService() == imds.ClientDisabled && strings.Contains(err.Error(), "EC2 IMDS") {
		// The SDK's error blames the last place that it would have looked in.
		return fmt.Errorf("%w: the environment and the AWS configuration files have none", errCredentials)
	} else if err != nil {
		return fmt.Errorf("%w: %w", errCredentials, err)
	}
	for _, secret := range []string{credentials.SessionToken, credentials.SecretAccessKey, credentials.AccessKeyID} {
		if secret != "" && !slices.Contains(b.secrets, secret) {
			b.secrets = append(b.secrets, secret)
		}
	}
	return nil
}

func (b *Bucket) httpClient() *awshttp.BuildableClient {
	return awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.ResponseHeaderTimeout = b.replyLimit })
}

// metadataService says whether the SDK may ask EC2's metadata service for credentials.
// For a URL it must be told to, since that address may be anyone's on a computer outside EC2.
func (b *Bucket) metadataService() imds.ClientEnableState {
	if b.fromURL && !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "false") {
		return imds.ClientDisabled
	}
	return imds.ClientDefaultEnableState
}

func (b *Bucket) configure(o *sdk.Options) {
	// Given here, and not in the settings, it still yields to AWS_MAX_ATTEMPTS.
	o.Retryer = newRetryer()
	o.Region = cmp.Or(o.Region, "us-east-1")
	if b.cfg.Endpoint != "" {
		o.BaseEndpoint = &b.cfg.Endpoint
	}
	o.UsePathStyle = o.BaseEndpoint != nil && !b.cfg.VirtualHosted
	// Several compatible stores refuse the CRC32 that the SDK would add.
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
}

func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter = attempts, ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			return 100 * time.Millisecond << min(attempt, 5), nil
		})
		// 409 means that two conditional writes met, and neither is known to have won.
		o.Retryables = append(o.Retryables, retry.RetryableHTTPStatusCode{
			Codes: map[int]struct{}{http.StatusConflict: {}, http.StatusTooManyRequests: {}},
		})
	})
}
