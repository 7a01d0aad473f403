package aws

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"slipway/internal/fail"
)

// code returns AWS's name for the error, or "".
func code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

func is(err error, codes ...string) bool { return slices.Contains(codes, code(err)) }

func missing(err error) bool {
	return strings.HasSuffix(code(err), "NotFound") || is(err, "NoSuchEntity", "InvalidPlacementGroup.Unknown")
}

func unlessMissing(err error) error {
	if missing(err) {
		return nil
	}
	return err
}

func denied(err error) bool {
	return is(err, "UnauthorizedOperation", "AccessDenied", "AccessDeniedException")
}

func throttled(err error) bool {
	_, found := retry.DefaultThrottleErrorCodes[code(err)]
	return found
}

// transient implements cloud.Transient. EC2 answers a lack of capacity with a 500, which a retry seldom cures.
func transient(err error) (bool, time.Duration) {
	if _, unsent := errors.AsType[*smithyhttp.RequestSendError](err); unsent || errors.Is(err, context.DeadlineExceeded) {
		return true, 0
	}
	reply, answered := errors.AsType[*smithyhttp.ResponseError](err)
	if !answered || is(err, "InsufficientInstanceCapacity") {
		return false, 0
	}
	seconds, _ := strconv.Atoi(reply.Response.Header.Get("Retry-After"))
	status := reply.HTTPStatusCode()
	// An error with a 200 is a reply that was cut short.
	again := status >= 500 || status == http.StatusOK || status == http.StatusTooManyRequests || throttled(err) ||
		is(err, "ConcurrentModification", "RequestTimeout")
	return again, time.Duration(seconds) * time.Second
}

// unsettled is transient for a request that names something new, of which not all of AWS has heard yet.
func unsettled(err error) (bool, time.Duration) {
	if missing(err) || is(err, "InvalidSecurityGroup", "InvalidSubnet") || unknownProfile(err) {
		return true, 0
	}
	return transient(err)
}

// unknownProfile has no code of its own.
func unknownProfile(err error) bool {
	return is(err, "InvalidParameterValue") && strings.Contains(strings.ToLower(err.Error()), "iam instance profile")
}

var errRejected = errors.New("AWS rejected the credentials")

// blameRegion is for the first request. A region that does not exist has no host, and one that the account has not
// enabled rejects its credentials.
func (d *driver) blameRegion(err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
		return fail.Refused.Errorf("found no region %s: %w", d.file.Region, err).
			Then("check provider.aws.region and this computer's DNS; `aws ec2 describe-regions` lists the regions")
	}
	if refusal, ok := errors.AsType[*fail.Error](err); ok && errors.Is(err, errRejected) {
		return fail.Refused.Errorf("%w", refusal.Err).Then("%s, and that the account has enabled %s", refusal.Next, d.file.Region)
	}
	return err
}

// explain adds the next action to the errors that have a known one.
func explain(err error) error {
	switch {
	case err == nil || fail.HasNext(err):
		return err
	case is(err, "AuthFailure", "InvalidClientTokenId", "SignatureDoesNotMatch", "IncompleteSignature", "InvalidSignatureException",
		"UnrecognizedClientException", "ExpiredToken", "ExpiredTokenException", "RequestExpired"):
		// The message may quote the signed request, with its session token.
		return fail.Refused.Errorf("%w (%s)", errRejected, code(err)).Then("%s; also check the clock", giveCredentials)
	case denied(err):
		return fail.Refused.Errorf("%w", err).Then("give the AWS user the policy in docs/clouds/aws.md")
	case is(err, "InsufficientInstanceCapacity"):
		return fail.Failed.Errorf("%w", err).Then("run the command again later, or give the pool another type or location")
	case is(err, "OptInRequired"):
		return fail.Failed.Errorf("%w", err).Then("accept the terms that the message names, then run the command again")
	case !throttled(err) && (strings.HasSuffix(code(err), "LimitExceeded") || strings.HasPrefix(code(err), "TooMany")):
		return fail.Failed.Errorf("%w", err).Then("raise the limit in AWS's Service Quotas, then run the command again")
	}
	return err
}
