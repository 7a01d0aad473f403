package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
)

// stallLimit is how long a download may bring nothing before its connection is given up.
const stallLimit = time.Minute

var errNoResume = errors.New("the connection broke, and the store did not go on from there")

// Download streams an object. After a broken connection it goes on from where it was, in the same version.
// It fails with fs.ErrNotExist if there is no such object.
func (b *Bucket) Download(ctx context.Context, key string) (io.ReadCloser, error) {
	d := &download{ctx: ctx, bucket: b, key: key}
	switch err := d.request(); {
	case codeOf(err) == "NoSuchKey":
		return nil, fmt.Errorf("%s: %w", b.URL(key), fs.ErrNotExist)
	case err != nil:
		return nil, b.failed("reading", key, err)
	}
	return d, nil
}

type download struct {
	ctx     context.Context
	bucket  *Bucket
	key     string
	version string
	offset  int64
	// body is that of the present request, which hangUp ends.
	body   io.ReadCloser
	hangUp context.CancelFunc
	// failure is returned by every Read that follows it.
	failure error
}

// request asks for the object from the offset on.
func (d *download) request() error {
	in := sdk.GetObjectInput{Bucket: &d.bucket.cfg.Bucket, Key: &d.key}
	if d.offset > 0 {
		in.Range = new(fmt.Sprintf("bytes=%d-", d.offset))
	}
	// The body outlasts the call, whose limit must end only the wait for the reply.
	streaming, hangUp := context.WithCancel(d.ctx)
	var out *sdk.GetObjectOutput
	err := d.bucket.call(d.ctx, func(limited context.Context) (err error) {
		defer context.AfterFunc(limited, hangUp)()
		out, err = d.bucket.client.GetObject(streaming, &in)
		return err
	})
	if err != nil {
		hangUp()
		return err
	}
	d.body, d.hangUp = out.Body, hangUp
	switch {
	case d.offset == 0:
		d.version = versionOf(out.ETag)
	case versionOf(out.ETag) != d.version:
		return ErrChanged
	case aws.ToString(out.ContentRange) == "":
		return errNoResume
	}
	return nil
}

func (d *download) Read(p []byte) (int, error) {
	for attempt := 1; d.failure == nil; attempt++ {
		stalled := time.AfterFunc(stallLimit, d.hangUp)
		n, err := d.body.Read(p)
		stalled.Stop()
		d.offset += int64(n)
		switch {
		case err == nil || errors.Is(err, io.EOF):
			return n, err
		case n > 0:
			// The next read meets the same error.
			return n, nil
		case attempt < attempts && d.ctx.Err() == nil:
			_ = d.Close()
			err = d.request()
		}
		if err != nil {
			d.failure = d.bucket.failed("reading", d.key, err)
		}
	}
	return 0, d.failure
}

func (d *download) Close() error {
	d.hangUp()
	return d.body.Close()
}
