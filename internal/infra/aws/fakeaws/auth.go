package fakeaws

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"slipway/internal/infra/cloud/cloudtest"
)

const (
	accessKey = "AKIAFAKEFAKEFAKEFAKE"
	secretKey = "aws" + cloudtest.Secret
)

func authorization(r *http.Request, field string) string {
	_, rest, _ := strings.Cut(r.Header.Get("Authorization"), field+"=")
	value, _, _ := strings.Cut(rest, ",")
	return value
}

// signed signs the request again, with the account's key.
func signed(r *http.Request, c call) bool {
	again, _ := http.NewRequest(r.Method, "http://"+r.Host+r.URL.RequestURI(), bytes.NewReader(c.body))
	for name := range strings.SplitSeq(authorization(r, "SignedHeaders"), ";") {
		if name != "host" && name != "content-length" {
			again.Header[http.CanonicalHeaderKey(name)] = r.Header.Values(name)
		}
	}
	at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	credentials := aws.Credentials{AccessKeyID: accessKey, SecretAccessKey: secretKey}
	err := v4.NewSigner().SignHTTP(r.Context(), credentials, again, fmt.Sprintf("%x", sha256.Sum256(c.body)), c.service, c.region, at)
	return err == nil && again.Header.Get("Authorization") == r.Header.Get("Authorization")
}

// needs lists the permissions that AWS asks for, which for some requests are more than their own.
func (c call) needs() []string {
	actions := []string{c.service + ":" + c.action}
	if c.form.Has("TagSpecification.1.ResourceType") {
		actions = append(actions, "ec2:CreateTags")
	}
	if kind, creates := strings.CutPrefix(c.action, "Create"); creates && c.form.Has("Tags.member.1.Key") {
		actions = append(actions, map[string]string{elb: elb + ":AddTags", iam: "iam:Tag" + kind}[c.service])
	}
	if c.form.Has("IamInstanceProfile.Name") || c.action == "AddRoleToInstanceProfile" {
		actions = append(actions, "iam:PassRole")
	}
	if c.action == "CreateLoadBalancer" {
		actions = append(actions, "iam:CreateServiceLinkedRole", "ec2:DescribeAccountAttributes", "ec2:DescribeInternetGateways")
	}
	if c.service == elb && c.form.Has("SecurityGroups.member.1") {
		actions = append(actions, "ec2:GetSecurityGroupsForVpc")
	}
	return actions
}

var tagKey = regexp.MustCompile(`^Tag.*\.(\d+)\.Key$`)

func (f *Fake) admit(r *http.Request, c call) error {
	home := map[string]string{ec2: Region, elb: Region, iam: "us-east-1", pricing: "us-east-1"}[c.service]
	// With an endpoint of the user's own, the SDK signs for IAM in the client's region.
	if !signed(r, c) || c.region != home && (c.service != iam || c.region != Region) {
		return &apiError{http.StatusUnauthorized, map[bool]string{true: "AuthFailure", false: "SignatureDoesNotMatch"}[c.service == ec2], "The credentials are not valid here"}
	}
	for _, action := range c.needs() {
		if f.permitted != nil && !slices.Contains(f.permitted, action) {
			return f.violate(c, map[bool]string{true: "UnauthorizedOperation", false: "AccessDenied"}[c.service == ec2], "the user may not call %s", action)
		}
	}
	bucket := map[bool]string{true: "change", false: "read"}[c.changes()]
	if c.action == "RunInstances" {
		bucket = "launch"
	}
	if c.service == ec2 && !f.buckets[bucket].Allow() {
		return throttling(ec2)
	}
	for name, values := range c.form {
		if match := tagKey.FindStringSubmatch(name); match != nil {
			key, value := values[0], c.form.Get(strings.TrimSuffix(name, "Key")+"Value")
			if number(match[1]) > 50 || len(key) > 127 || len(value) > 256 || strings.HasPrefix(key, "aws:") {
				return f.violate(c, "InvalidParameterValue", "tag %s passes a limit", key)
			}
		}
	}
	return nil
}
