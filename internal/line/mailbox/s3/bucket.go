package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/system/fault"
)

const (
	// smallFile is the most that Put holds in memory, so that it can be retried.
	smallFile = 256 << 10
	// singlePut is the most that S3 takes in one request. Up to there a file is
	// streamed, which needs no buffer for parts and leaves none behind.
	singlePut = 5 << 30
)

// bucket is a mailbox under a prefix of an S3 bucket.
type bucket struct {
	client *minio.Core
	name   string
	prefix string // empty, or ends in a slash
}

// explain puts the store's error in the terms of package mailbox.
func (b *bucket) explain(ctx context.Context, verb, name string, err error) error {
	response := minio.ToErrorResponse(err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		err = ctx.Err()
	case response.Code == minio.NoSuchKey:
		err = fs.ErrNotExist
	case response.StatusCode == http.StatusInsufficientStorage: // a smaller file may fit
	case errors.As(err, new(*net.OpError)), errors.Is(err, context.DeadlineExceeded),
		response.StatusCode >= http.StatusInternalServerError:
		err = fmt.Errorf("%w: %w", mailbox.ErrUnreachable, err)
	}
	return fmt.Errorf("%s s3://%s/%s%s: %w", verb, b.name, b.prefix, name, err)
}

func (b *bucket) List(ctx context.Context, folder string) ([]mailbox.Entry, error) {
	return b.ListPrefix(ctx, folder, "")
}

func (b *bucket) ListPrefix(ctx context.Context, folder, prefix string) ([]mailbox.Entry, error) {
	if err := mailbox.CheckName(folder); err != nil {
		return nil, err
	}
	var entries []mailbox.Entry
	dir := b.prefix + folder + "/"
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: dir + prefix}) {
		if object.Err != nil {
			return nil, b.explain(ctx, "list", folder, object.Err)
		}
		base := strings.TrimPrefix(object.Key, dir)
		if base == "" || base[0] == '.' || strings.Contains(base, "/") {
			continue
		}
		entry := mailbox.Entry{Name: folder + "/" + base, Size: object.Size, Modified: object.LastModified}
		entries = append(entries, entry)
	}
	if err := ctx.Err(); err != nil {
		return nil, err // the library just stops, as if the listing were whole
	}
	return entries, nil
}

func (b *bucket) Get(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	if err := mailbox.CheckName(name); err != nil {
		return nil, err
	}
	var options minio.GetObjectOptions
	if offset != 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	content, _, _, err := b.client.GetObject(ctx, b.name, b.prefix+name, options)
	if minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
		return http.NoBody, nil
	}
	return content, b.explain(ctx, "get", name, err)
}

func (b *bucket) Size(ctx context.Context, name string) (int64, error) {
	if err := mailbox.CheckName(name); err != nil {
		return 0, err
	}
	info, err := b.client.StatObject(ctx, b.name, b.prefix+name, minio.StatObjectOptions{})
	return info.Size, b.explain(ctx, "stat", name, err)
}

func (b *bucket) Put(ctx context.Context, name string, size int64, content io.Reader) error {
	if err := mailbox.CheckName(name); err != nil {
		return err
	}
	content = &exactReader{io.LimitedReader{R: content, N: size}}
	if size <= smallFile {
		whole, err := io.ReadAll(content)
		if err != nil {
			return b.explain(ctx, "put", name, err)
		}
		content = bytes.NewReader(whole)
	}
	return fault.Around(ctx, "mailbox put", func() error {
		options := minio.PutObjectOptions{DisableMultipart: size <= singlePut}
		_, err := b.client.Client.PutObject(ctx, b.name, b.prefix+name, content, size, options)
		return b.explain(ctx, "put", name, err)
	})
}

// exactReader fails if its content ends early.
type exactReader struct{ rest io.LimitedReader }

func (e *exactReader) Read(p []byte) (int, error) {
	n, err := e.rest.Read(p)
	if errors.Is(err, io.EOF) && e.rest.N > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (b *bucket) Remove(ctx context.Context, name string) error {
	if err := mailbox.CheckName(name); err != nil {
		return err
	}
	return fault.Around(ctx, "mailbox remove", func() error {
		err := b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{})
		err = b.explain(ctx, "remove", name, err)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}
