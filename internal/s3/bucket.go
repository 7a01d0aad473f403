// Package s3 works on one bucket, of AWS or a compatible store.
// It changes small objects only on a condition, and streams large ones.
package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"slipway/internal/config"
)

// ErrChanged means that an object is no longer at the version given.
var ErrChanged = errors.New("the object has changed")

var errNoVersion = errors.New("the reply has no ETag")

// Object is an object at one version. The zero value is one that does not exist.
type Object struct {
	Data     []byte
	Version  string
	Modified time.Time
}

// Exists reports whether there is such an object.
func (o Object) Exists() bool { return o.Version != "" }

// Bucket learns its store's habits as it goes, so it is not safe for concurrent use. Every call is bounded.
type Bucket struct {
	cfg config.S3
	// fromURL is set for a bucket that only a URL names, so that all else comes from the AWS variables and files.
	fromURL bool
	// replyLimit bounds the time from the end of a request to the start of its reply.
	replyLimit time.Duration
	client     *sdk.Client
	// secrets are kept out of errors, in case the store quotes a request.
	secrets []string
	// bareETags is set for a store that matches an ETag only without its quotes, as some versions of Ceph do.
	bareETags bool
}

// New contacts nothing.
func New(cfg config.S3) *Bucket { return &Bucket{cfg: cfg, replyLimit: quickReply} }

// ForLargeObjects returns the named bucket, which may be slow to reply. It contacts nothing.
// The state's settings, which may be nil, are used if they are for that very bucket.
func ForLargeObjects(name string, state *config.S3) *Bucket {
	if state != nil && state.Bucket == name {
		return &Bucket{cfg: *state, replyLimit: slowReply}
	}
	return &Bucket{cfg: config.S3{Bucket: name}, fromURL: true, replyLimit: slowReply}
}

// URL names an object for people.
func (b *Bucket) URL(key string) string { return "s3://" + b.cfg.Bucket + "/" + key }

// Get takes an object to be absent only when the store says that very thing: a bare 404 could be anyone's.
func (b *Bucket) Get(ctx context.Context, key string) (Object, error) {
	var object Object
	err := b.call(ctx, func(ctx context.Context) error {
		out, err := b.client.GetObject(ctx, &sdk.GetObjectInput{Bucket: &b.cfg.Bucket, Key: &key})
		if err != nil {
			return err
		}
		defer func() { _ = out.Body.Close() }()
		if object.Version, object.Modified = versionOf(out.ETag), aws.ToTime(out.LastModified); !object.Exists() {
			return errNoVersion
		}
		object.Data, err = io.ReadAll(out.Body)
		return err
	})
	if err != nil && codeOf(err) != "NoSuchKey" {
		return Object{}, b.failed("reading", key, err)
	}
	return object, nil
}

// Put replaces that version of an object or, given none, creates it. It fails with ErrChanged if the condition is lost.
// Nobody may have written the same data before: that is how a write whose reply was lost is recognised.
func (b *Bucket) Put(ctx context.Context, key string, data []byte, version string) (Object, error) {
	written, err := b.put(ctx, key, data, version)
	if err == nil {
		return written, nil
	}
	if unsupported(err) {
		return Object{}, b.unfit("rejects conditional writes")
	}
	current, getErr := b.Get(ctx, key)
	switch {
	case getErr == nil && current.Exists() && bytes.Equal(current.Data, data):
		return current, nil
	case !conditionLost(err):
		return Object{}, b.failed("writing", key, err)
	case getErr != nil:
		return Object{}, getErr
	case version == "" || current.Version != version:
		return Object{}, ErrChanged
	case !b.bareETags:
		b.bareETags = true
		return b.Put(ctx, key, data, version)
	}
	return Object{}, b.unfit("refuses to replace an object even when the condition holds")
}

func (b *Bucket) put(ctx context.Context, key string, data []byte, version string) (Object, error) {
	in := sdk.PutObjectInput{Bucket: &b.cfg.Bucket, Key: &key, ContentMD5: contentMD5(data)}
	if version == "" {
		in.IfNoneMatch = new("*")
	} else {
		in.IfMatch = b.etag(version)
	}
	written := Object{Data: data}
	err := b.call(ctx, func(ctx context.Context) error {
		in.Body = bytes.NewReader(data)
		out, err := b.client.PutObject(ctx, &in)
		if err != nil {
			return err
		}
		if written.Version = versionOf(out.ETag); !written.Exists() {
			return errNoVersion
		}
		return nil
	})
	return written, err
}

// Delete removes that version of an object, if it is still there. Some stores ignore the condition.
func (b *Bucket) Delete(ctx context.Context, key, version string) error {
	remove := func(etag *string) error {
		return b.call(ctx, func(ctx context.Context) error {
			_, err := b.client.DeleteObject(ctx, &sdk.DeleteObjectInput{Bucket: &b.cfg.Bucket, Key: &key, IfMatch: etag})
			return err
		})
	}
	err := remove(b.etag(version))
	if conditionLost(err) || unsupported(err) || statusOf(err) == http.StatusBadRequest {
		current, getErr := b.Get(ctx, key)
		if getErr != nil || !current.Exists() {
			return getErr
		} else if current.Version != version {
			return ErrChanged
		}
		// The condition holds, so this store takes none on a delete.
		err = remove(nil)
	}
	if err != nil {
		return b.failed("deleting", key, err)
	}
	return nil
}

// Probe refuses a store that does not keep conditions. It tries them on an object that the caller has just
// created, so that a kill leaves nothing more behind. The object gains a final newline.
func (b *Bucket) Probe(ctx context.Context, key string, created Object) error {
	mustLose := func(data []byte, version, header string) error {
		switch _, err := b.put(ctx, key, data, version); {
		case err == nil:
			return b.unfit("ignores " + header)
		case !conditionLost(err):
			return b.failed("writing", key, err)
		}
		return nil
	}
	if err := mustLose(created.Data, "", "If-None-Match"); err != nil {
		return err
	}
	changed := append(slices.Clone(created.Data), '\n')
	if _, err := b.Put(ctx, key, changed, created.Version); errors.Is(err, ErrChanged) {
		return b.unfit("did not keep an object as it was just written")
	} else if err != nil {
		return err
	}
	return mustLose(changed, created.Version, "If-Match")
}

// contentMD5 returns the digest that every store checks, and that one with Object Lock demands.
func contentMD5(data []byte) *string {
	digest := md5.Sum(data)
	return new(base64.StdEncoding.EncodeToString(digest[:]))
}

func versionOf(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

func (b *Bucket) etag(version string) *string {
	if b.bareETags {
		return &version
	}
	return new(`"` + version + `"`)
}
