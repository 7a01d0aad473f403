package s3

import (
	"bytes"
	"context"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const (
	// partSize is how much of an upload is in memory. S3 takes 10,000 parts, so an object can have 156 GiB.
	partSize = 16 << 20
	// partLimit bounds the sending of one part, with its retries.
	partLimit = 15 * time.Minute
	// abortLimit is how long an upload that has failed or been interrupted may take to clean up.
	abortLimit = 20 * time.Second
)

// Upload creates or replaces an object, which changes whole or not at all.
//
// The SDK's own uploader is not used, because it sends no Content-MD5 and cannot follow a bucket to its region.
func (b *Bucket) Upload(ctx context.Context, key string, content *io.SectionReader) error {
	upload := b.uploadWhole
	if content.Size() > partSize {
		upload = b.uploadInParts
	}
	if err := upload(ctx, key, content); err != nil {
		return b.failed("writing", key, err)
	}
	return nil
}

func (b *Bucket) uploadWhole(ctx context.Context, key string, content *io.SectionReader) error {
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return b.callWithin(ctx, partLimit, func(ctx context.Context) error {
		in := sdk.PutObjectInput{Bucket: &b.cfg.Bucket, Key: &key, Body: bytes.NewReader(data), ContentMD5: contentMD5(data)}
		_, err := b.client.PutObject(ctx, &in)
		return err
	})
}

func (b *Bucket) uploadInParts(ctx context.Context, key string, content *io.SectionReader) error {
	var id *string
	err := b.call(ctx, func(ctx context.Context) error {
		out, err := b.client.CreateMultipartUpload(ctx, &sdk.CreateMultipartUploadInput{Bucket: &b.cfg.Bucket, Key: &key})
		if err == nil {
			id = out.UploadId
		}
		return err
	})
	if err != nil {
		return err
	}
	parts, err := b.sendParts(ctx, key, id, content)
	if err == nil {
		err = b.joinParts(ctx, key, id, parts)
	}
	if err != nil {
		b.abort(context.WithoutCancel(ctx), key, id)
	}
	return err
}

func (b *Bucket) sendParts(ctx context.Context, key string, id *string, content *io.SectionReader) ([]types.CompletedPart, error) {
	var parts []types.CompletedPart
	buffer := make([]byte, partSize)
	for left := content.Size(); left > 0; left -= partSize {
		data := buffer[:min(left, partSize)]
		if _, err := io.ReadFull(content, data); err != nil {
			return nil, err
		}
		part := types.CompletedPart{PartNumber: new(int32(len(parts) + 1))}
		err := b.callWithin(ctx, partLimit, func(ctx context.Context) error {
			out, err := b.client.UploadPart(ctx, &sdk.UploadPartInput{
				Bucket: &b.cfg.Bucket, Key: &key, UploadId: id, PartNumber: part.PartNumber,
				Body: bytes.NewReader(data), ContentMD5: contentMD5(data),
			})
			if err == nil {
				part.ETag = out.ETag
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}

func (b *Bucket) joinParts(ctx context.Context, key string, id *string, parts []types.CompletedPart) error {
	return b.callWithin(ctx, partLimit, func(ctx context.Context) error {
		_, err := b.client.CompleteMultipartUpload(ctx, &sdk.CompleteMultipartUploadInput{
			Bucket: &b.cfg.Bucket, Key: &key, UploadId: id, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		})
		return err
	})
}

// abort deletes an upload's parts, which no listing of objects shows and which cost money, if the credentials allow it.
func (b *Bucket) abort(ctx context.Context, key string, id *string) {
	_ = b.callWithin(ctx, abortLimit, func(ctx context.Context) error {
		_, err := b.client.AbortMultipartUpload(ctx, &sdk.AbortMultipartUploadInput{Bucket: &b.cfg.Bucket, Key: &key, UploadId: id})
		return err
	})
}

// AbortUploads deletes the parts that killed runs have sent for this key, if the credentials allow it.
func (b *Bucket) AbortUploads(ctx context.Context, key string) {
	var uploads []types.MultipartUpload
	_ = b.call(ctx, func(ctx context.Context) error {
		out, err := b.client.ListMultipartUploads(ctx, &sdk.ListMultipartUploadsInput{Bucket: &b.cfg.Bucket, Prefix: &key})
		if err == nil {
			uploads = out.Uploads
		}
		return err
	})
	for _, upload := range uploads {
		if aws.ToString(upload.Key) == key {
			b.abort(ctx, key, upload.UploadId)
		}
	}
}
