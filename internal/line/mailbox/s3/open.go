// Package s3 keeps a mailbox in an S3-compatible object store. Start at Open; bucket.go has the operations.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/satchel/satchel/internal/line/mailbox"
)

// Open returns the mailbox at s3://BUCKET/PREFIX, once it has listed it. The
// parameters endpoint and region default to AWS_ENDPOINT_URL and AWS_REGION, and
// then to Amazon's. Credentials come from AWS_ACCESS_KEY_ID and its companions,
// their MINIO_ equivalents, or AWS's credentials file. No metadata service is asked.
func Open(ctx context.Context, url string) (mailbox.Mailbox, error) { return open(ctx, url, idleLimit) }

func open(ctx context.Context, url string, idle time.Duration) (mailbox.Mailbox, error) {
	at, err := parse(url)
	if err != nil {
		return nil, fmt.Errorf("mailbox URL: %w; "+
			"write it as s3://BUCKET/PREFIX?endpoint=https://HOST&region=REGION", err)
	}
	keys := credentials.NewChainCredentials([]credentials.Provider{
		&credentials.EnvAWS{}, &credentials.EnvMinio{}, &credentials.FileAWSCredentials{},
	})
	found, err := keys.GetWithContext(nil)
	if err != nil || found.SignerType.IsAnonymous() {
		return nil, fmt.Errorf("no credentials for bucket %s: "+
			"set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or write ~/.aws/credentials", at.bucket)
	}
	secure := at.endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	client, err := minio.NewCore(at.endpoint.Host, &minio.Options{
		Creds: keys, Secure: secure, Region: at.region, Transport: withIdleTimeout(transport, idle), MaxRetries: 4,
	})
	if err != nil {
		return nil, fmt.Errorf("mailbox endpoint %s: %w", at.endpoint.Host, err)
	}
	b := &bucket{client: client, name: at.bucket, prefix: at.prefix}
	if _, err := b.ListPrefix(ctx, mailbox.UpFolder, "."); err != nil {
		return nil, fmt.Errorf("%w; check the endpoint (%s), the region and the credentials, "+
			"and that the bucket exists", err, at.endpoint)
	}
	return b, nil
}

type location struct {
	endpoint               *url.URL
	region, bucket, prefix string
}

// parse reads a mailbox's URL. It quotes no value in its errors, as someone may have put a secret there.
func parse(text string) (location, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "s3" || u.Host == "" {
		return location{}, errors.New("it names no bucket")
	}
	if u.User != nil {
		return location{}, errors.New("credentials belong in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return location{}, err
	}
	for name := range query {
		if name != "endpoint" && name != "region" {
			return location{}, fmt.Errorf("unknown parameter %q", name)
		}
	}
	at := location{
		bucket: u.Host,
		region: cmp.Or(query.Get("region"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	}
	if prefix := strings.Trim(u.Path, "/"); prefix != "" {
		at.prefix = prefix + "/"
	}
	at.endpoint, err = parseEndpoint(cmp.Or(
		query.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "s3.amazonaws.com",
	))
	if err != nil {
		return location{}, err
	}
	return at, nil
}

var errEndpoint = errors.New("the endpoint must be http or https, a host and perhaps a port")

// parseEndpoint takes a text without a scheme for https.
func parseEndpoint(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	endpoint, err := url.Parse(text)
	if err != nil {
		return nil, errEndpoint
	}
	isHTTP := endpoint.Scheme == "http" || endpoint.Scheme == "https"
	onlyHost := endpoint.Host != "" && endpoint.User == nil && strings.Trim(endpoint.Path, "/") == ""
	if !isHTTP || !onlyHost {
		return nil, errEndpoint
	}
	return endpoint, nil
}
