package s3

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"slipway/internal/fail"
)

func codeOf(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// replyOf returns an empty reply if there was none.
func replyOf(err error) *http.Response {
	if e, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && e.Response != nil && e.Response.Response != nil {
		return e.Response.Response
	}
	return &http.Response{}
}

func statusOf(err error) int { return replyOf(err).StatusCode }

func regionOf(err error) string {
	if status := statusOf(err); status != http.StatusMovedPermanently && status != http.StatusBadRequest {
		return ""
	}
	return replyOf(err).Header.Get("X-Amz-Bucket-Region")
}

// conditionLost includes the answer to If-Match on an object that has gone.
func conditionLost(err error) bool {
	return statusOf(err) == http.StatusPreconditionFailed || codeOf(err) == "NoSuchKey"
}

func unsupported(err error) bool {
	return statusOf(err) == http.StatusNotImplemented || codeOf(err) == "NotImplemented"
}

func (b *Bucket) unfit(fault string) error {
	return fail.Refused.Errorf("the store that has the bucket %s %s, so it cannot keep two runs from overwriting each other", b.cfg.Bucket, fault).
		Then("use a store that honours If-None-Match and If-Match on PUT, or keep the state in a file")
}

// failed keeps only the text of the cause, without credentials.
func (b *Bucket) failed(doing, key string, err error) error {
	cause := err.Error()
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		cause = fmt.Sprintf("%s (HTTP %d): %s", api.ErrorCode(), statusOf(err), api.ErrorMessage())
	} else if transport, ok := errors.AsType[*url.Error](err); ok {
		cause = transport.Err.Error()
	}
	if errors.Is(err, errCredentials) {
		cause = err.Error()
	}
	for _, secret := range b.secrets {
		cause = strings.ReplaceAll(cause, secret, "[redacted]")
	}
	return fail.Failed.Errorf("%s %s: %s", doing, b.URL(key), cause).Then("%s", b.advice(err))
}

func (b *Bucket) advice(err error) string {
	bucket, endpoint, region, profile := "state.s3.bucket", "state.s3.endpoint", "state.s3.region", "AWS_PROFILE or state.s3.profile"
	if b.fromURL {
		bucket, endpoint, region, profile = "its name in the URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_PROFILE"
	}
	switch {
	case errors.Is(err, errCredentials) && b.cfg.Profile != "":
		return "give the profile " + b.cfg.Profile + " credentials in the AWS configuration files, " +
			"or take state.s3.profile out and set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
	case errors.Is(err, errCredentials):
		return "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY and unset AWS_PROFILE, or name a profile that has credentials in " + profile
	case codeOf(err) == "NoSuchBucket":
		return "create the bucket, or correct " + bucket + " or " + endpoint
	case regionOf(err) != "":
		return "set " + region + " to " + regionOf(err)
	case codeOf(err) == "RequestTimeTooSkewed":
		return "correct this computer's clock"
	case codeOf(err) == "InvalidAccessKeyId":
		return "correct AWS_ACCESS_KEY_ID or the profile; if the key is for another store than AWS, give that store's URL in " + endpoint
	case statusOf(err) == http.StatusForbidden:
		return "check the credentials, and that they allow s3:GetObject, s3:PutObject and s3:DeleteObject on the objects and s3:ListBucket on the bucket"
	}
	return "check " + endpoint + ", " + region + " and the network, then run the command again"
}
