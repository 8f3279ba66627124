package bucket

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/blob/s3blob"
	"gocloud.dev/gcp"
)

const (
	maxURLBytes = 2048
	// maxPrefixBytes leaves room for the rest of a key, which may have 1,024 bytes in all three stores.
	maxPrefixBytes = 512
)

var (
	schemes     = []string{s3blob.Scheme, gcsblob.Scheme, azureblob.Scheme}
	bucketName  = regexp.MustCompile(`^[\w.-]+$`)
	plainPrefix = regexp.MustCompile(`^[\w.=/-]*$`)

	errKeysInURL = errors.New("it must not have a user or a password; give the keys in the environment")
)

// Open takes a URL of gocloud.dev/blob, whose path may name a folder. It sends the bucket no request, so it succeeds while
// the bucket is away. Its errors never quote the URL, in case someone has put a secret there.
func Open(ctx context.Context, rawURL string) (*Bucket, error) {
	location, err := parseURL(rawURL)
	if err != nil {
		return nil, err
	}
	// Google's driver would go on for good with credentials that cannot work.
	if location.Scheme == gcsblob.Scheme {
		if _, err := gcp.DefaultCredentials(ctx); err != nil {
			return nil, errors.New(withoutURLs(err))
		}
	}
	objects, err := blob.DefaultURLMux().OpenBucketURL(ctx, location)
	if err != nil {
		// The drivers wrap their reason in an error that quotes the URL.
		for strings.Contains(err.Error(), location.Scheme+"://") && errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		return nil, errors.New(withoutURLs(err))
	}
	if client := new(s3.Client); objects.As(&client) && client.Options().Region == "" {
		return nil, errors.New("S3 needs a region: add ?region=NAME, or set AWS_REGION; most other servers take us-east-1")
	}
	return New(objects), nil
}

// parseURL moves the path, which the drivers would ignore, to the parameter "prefix".
func parseURL(rawURL string) (*url.URL, error) {
	if len(rawURL) > maxURLBytes {
		return nil, fmt.Errorf("it has more than %d bytes", maxURLBytes)
	}
	location, err := url.Parse(rawURL)
	switch {
	case err != nil || !slices.Contains(schemes, location.Scheme):
		return nil, errors.New("it must be a URL such as s3://BUCKET, gs://BUCKET or azblob://CONTAINER")
	case location.User != nil:
		return nil, errKeysInURL
	case !bucketName.MatchString(location.Host):
		return nil, errors.New("the name of a bucket must follow the scheme; a server's address goes in ?endpoint=")
	}
	query, err := url.ParseQuery(location.RawQuery)
	if err != nil || location.Fragment != "" {
		return nil, errors.New("its parameters must be NAME=VALUE, joined by & and percent-encoded")
	}
	// This parameter would send every write to one object.
	if query.Has("key") {
		return nil, errors.New(`unknown query parameter "key"`)
	}
	if query.Has("endpoint") {
		if err := checkEndpoint(query.Get("endpoint")); err != nil {
			return nil, err
		}
	}
	prefix := path.Join("/", location.Path, query.Get("prefix"))[1:]
	if len(prefix) > maxPrefixBytes || !plainPrefix.MatchString(prefix) {
		return nil, fmt.Errorf("its folder may have at most %d letters, digits and characters of . _ - = /", maxPrefixBytes)
	}
	// What is read has checksums of Parley's. The SDK would log a line that is not JSON for each answer that lacks its own.
	if location.Scheme == s3blob.Scheme {
		query.Set("response_checksum_validation", "when_required")
	}
	query.Del("prefix")
	if prefix != "" {
		query.Set("prefix", prefix+"/")
	}
	return &url.URL{Scheme: location.Scheme, Host: location.Host, RawQuery: query.Encode()}, nil
}

func checkEndpoint(rawURL string) error {
	endpoint, err := url.Parse(rawURL)
	switch {
	case err != nil || endpoint.Host == "" || endpoint.RawQuery != "" || endpoint.Scheme != "http" && endpoint.Scheme != "https":
		return errors.New("its endpoint must be a URL such as https://HOST:PORT")
	case endpoint.User != nil:
		return errKeysInURL
	}
	return nil
}
