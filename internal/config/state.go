package config

import (
	"regexp"
	"slices"
	"strings"
)

// State says where the record of the cluster is kept and who can read it.
type State struct {
	Path          string   `json:"path,omitempty" jsonschema:"default=.slipway" jsonschema_description:"The folder that holds the state, relative to this file. With s3 it holds only notes, such as where the state is."`
	S3            *S3      `json:"s3,omitempty" jsonschema_description:"Keep the state in an S3 bucket, or in a compatible store. Credentials come from the AWS SDK's usual variables and files."`
	Recipients    []string `json:"recipients,omitempty" jsonschema_description:"More public keys that can read the state: age1..., ssh-ed25519 or ssh-rsa."`
	RemoveCreator bool     `json:"removeCreator,omitempty" jsonschema_description:"Take away the key of whoever created the cluster, unless it is in recipients. That key can otherwise read the state without being listed."`
}

// S3 names a bucket. Its credentials come from the AWS SDK's usual places.
type S3 struct {
	Bucket        string `json:"bucket" jsonschema:"required" jsonschema_description:"The name of a bucket that exists."`
	Prefix        string `json:"prefix,omitempty" jsonschema_description:"The state is the object PREFIX/NAME/state.age."`
	Region        string `json:"region,omitempty" jsonschema_description:"The bucket's region. By default AWS_REGION or the profile's, else us-east-1, unless the store names another."`
	Endpoint      string `json:"endpoint,omitempty" jsonschema_description:"The URL of a compatible store, without the bucket. By default AWS_ENDPOINT_URL_S3 or AWS_ENDPOINT_URL, else AWS."`
	Profile       string `json:"profile,omitempty" jsonschema_description:"The profile in the AWS configuration files that has the bucket's credentials. It wins over AWS_ACCESS_KEY_ID, for the bucket alone."`
	VirtualHosted bool   `json:"virtualHosted,omitempty" jsonschema_description:"Put the bucket in the endpoint's host name, and not in the path."`
}

var (
	recipientPattern = regexp.MustCompile(`^(age1[a-z0-9]+|ssh-(ed25519|rsa) +[A-Za-z0-9+/]+=*( .*)?)$`)
	// Wider than AWS's rule, since other stores and old buckets allow more.
	bucketPattern       = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{1,253}[A-Za-z0-9]$`)
	bucketRegionPattern = regexp.MustCompile(`^[A-Za-z0-9-]{0,63}$`)
)

func (s *S3) check(r *report) {
	if r.given("state.s3.bucket") && !bucketPattern.MatchString(s.Bucket) {
		r.reject("state.s3.bucket", "must be a bucket's name, such as example-clusters, and not a URL or a path")
	}
	s.Prefix = strings.Trim(s.Prefix, "/")
	// Some stores and proxies tidy such paths and others do not, so the object would have two names.
	untidy := slices.ContainsFunc(strings.Split(s.Prefix, "/"), func(part string) bool { return part == "" || part == "." || part == ".." })
	if s.Prefix != "" && untidy || hasControl(s.Prefix) || len(s.Prefix) > 900 {
		r.reject("state.s3.prefix", "must be a path in the bucket, such as clusters/core, of at most 900 bytes and with no empty, . or .. part")
	}
	if !bucketRegionPattern.MatchString(s.Region) {
		r.reject("state.s3.region", "must be a region's name, such as eu-central-1")
	}
	if s.Endpoint = strings.TrimRight(s.Endpoint, "/"); strings.Contains(s.Endpoint, "@") {
		r.reject("state.s3.endpoint", "must not hold credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	} else if s.Endpoint != "" {
		checkURL(r, "state.s3.endpoint", s.Endpoint, "")
	}
	if hasControl(s.Profile) {
		r.reject("state.s3.profile", "must be on one line")
	}
}

func (s *State) check(r *report, dir string) {
	s.Path = resolvePath(r, "state.path", s.Path, dir)
	if s.S3 != nil {
		s.S3.check(r)
	}
	if s.RemoveCreator && len(s.Recipients) == 0 {
		r.reject("state.removeCreator", "needs the keys of those who stay in state.recipients")
	}
	for i := range s.Recipients {
		s.Recipients[i] = strings.TrimSpace(s.Recipients[i])
		// The value is never shown: a private key has too many forms to recognise them all.
		switch path := item("state.recipients", i); {
		case isKeyMaterial(s.Recipients[i]):
			r.reject(path, "this looks like a private key; remove it from the file and give its public key")
		case !recipientPattern.MatchString(s.Recipients[i]):
			r.reject(path, "must be a public key that starts with age1, ssh-ed25519 or ssh-rsa")
		}
	}
}
