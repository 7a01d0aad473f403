package request

import (
	"context"
	"errors"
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

// Code returns AWS's name for the error, or "".
func Code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// HasCode reports whether the error has one of the codes.
func HasCode(err error, codes ...string) bool { return slices.Contains(codes, Code(err)) }

func missing(err error) bool {
	return strings.HasSuffix(Code(err), "NotFound") || HasCode(err, "NoSuchEntity", "InvalidPlacementGroup.Unknown")
}

// UnlessMissing returns nil in place of an error that says that a resource does not exist.
func UnlessMissing(err error) error {
	if missing(err) {
		return nil
	}
	return err
}

// Denied reports whether the user lacks a permission.
func Denied(err error) bool {
	return HasCode(err, "UnauthorizedOperation", "AccessDenied", "AccessDeniedException")
}

func throttled(err error) bool {
	_, found := retry.DefaultThrottleErrorCodes[Code(err)]
	return found
}

// transient implements cloud.Transient. EC2 answers a lack of capacity with a 500, which a retry seldom cures.
func transient(err error) (bool, time.Duration) {
	if _, unsent := errors.AsType[*smithyhttp.RequestSendError](err); unsent || errors.Is(err, context.DeadlineExceeded) {
		return true, 0
	}
	reply, answered := errors.AsType[*smithyhttp.ResponseError](err)
	if !answered || HasCode(err, "InsufficientInstanceCapacity") {
		return false, 0
	}
	seconds, _ := strconv.Atoi(reply.Response.Header.Get("Retry-After"))
	status := reply.HTTPStatusCode()
	// An error with a 200 is a reply that was cut short.
	again := status >= 500 || status == http.StatusOK || status == http.StatusTooManyRequests || throttled(err) ||
		HasCode(err, "ConcurrentModification", "RequestTimeout")
	return again, time.Duration(seconds) * time.Second
}

// Unsettled implements cloud.Transient for a request that names something new, of which not all of AWS has heard yet.
func Unsettled(err error) (bool, time.Duration) {
	if missing(err) || HasCode(err, "InvalidSecurityGroup", "InvalidSubnet") || UnknownProfile(err) {
		return true, 0
	}
	return transient(err)
}

// UnknownProfile reports whether EC2 does not know an instance profile. That error has no code of its own.
func UnknownProfile(err error) bool {
	return HasCode(err, "InvalidParameterValue") && strings.Contains(strings.ToLower(err.Error()), "iam instance profile")
}

// ErrRejected is wrapped by the error of a request whose credentials AWS does not accept.
var ErrRejected = errors.New("AWS rejected the credentials")

// Explain adds the next action to the errors that have a known one.
func Explain(err error) error {
	switch {
	case err == nil || fail.HasNext(err):
		return err
	case HasCode(err, "AuthFailure", "InvalidClientTokenId", "SignatureDoesNotMatch", "IncompleteSignature", "InvalidSignatureException",
		"UnrecognizedClientException", "ExpiredToken", "ExpiredTokenException", "RequestExpired"):
		// The message may quote the signed request, with its session token.
		return fail.Refused.Errorf("%w (%s)", ErrRejected, Code(err)).Then("%s; also check the clock", GiveCredentials)
	case Denied(err):
		return fail.Refused.Errorf("%w", err).Then("give the AWS user the policy in docs/clouds/aws.md")
	case HasCode(err, "InsufficientInstanceCapacity"):
		return fail.Failed.Errorf("%w", err).Then("run the command again later, or give the pool another type or location")
	case HasCode(err, "OptInRequired"):
		return fail.Failed.Errorf("%w", err).Then("accept the terms that the message names, then run the command again")
	case !throttled(err) && (strings.HasSuffix(Code(err), "LimitExceeded") || strings.HasPrefix(Code(err), "TooMany")):
		return fail.Failed.Errorf("%w", err).Then("raise the limit in AWS's Service Quotas, then run the command again")
	}
	return err
}

// GiveCredentials is the next action when credentials are missing or rejected.
const GiveCredentials = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (and AWS_SESSION_TOKEN, if they are temporary), or AWS_PROFILE"
