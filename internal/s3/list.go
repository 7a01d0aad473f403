package s3

import (
	"context"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
)

// Listed is an object in a folder.
type Listed struct {
	// Name is the key without the folder.
	Name     string
	Modified time.Time
}

// List returns the objects that are directly in a folder, which is empty or ends in a slash.
func (b *Bucket) List(ctx context.Context, folder string) ([]Listed, error) {
	var objects []Listed
	in := sdk.ListObjectsV2Input{Bucket: &b.cfg.Bucket, Prefix: &folder, Delimiter: new("/")}
	for {
		var page *sdk.ListObjectsV2Output
		err := b.call(ctx, func(ctx context.Context) (err error) {
			page, err = b.client.ListObjectsV2(ctx, &in)
			return err
		})
		if err != nil {
			return nil, b.failed("listing", folder, err)
		}
		for _, object := range page.Contents {
			objects = append(objects, Listed{strings.TrimPrefix(aws.ToString(object.Key), folder), aws.ToTime(object.LastModified)})
		}
		if aws.ToString(page.NextContinuationToken) == "" {
			return objects, nil
		}
		in.ContinuationToken = page.NextContinuationToken
	}
}

// Remove deletes an object, whatever its version. One that does not exist is no error.
func (b *Bucket) Remove(ctx context.Context, key string) error {
	err := b.call(ctx, func(ctx context.Context) error {
		_, err := b.client.DeleteObject(ctx, &sdk.DeleteObjectInput{Bucket: &b.cfg.Bucket, Key: &key})
		return err
	})
	if err != nil && codeOf(err) != "NoSuchKey" {
		return b.failed("deleting", key, err)
	}
	return nil
}
