package bucket

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/api/googleapi"

	"parley.dev/parley/test/seaweed"
)

func withKeys(t *testing.T) *seaweed.Server {
	server := seaweed.Shared(t)
	for _, variable := range append(server.Env(), "AWS_REGION=", "AWS_DEFAULT_REGION=") {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	return server
}

func TestABadURLIsRefusedAndNotQuoted(t *testing.T) {
	endpoint := "endpoint=" + withKeys(t).Endpoint
	for bad, says := range map[string]string{
		"hunter2":                                    "s3://BUCKET",
		"file:///hunter2":                            "s3://BUCKET",
		"s3://key:hunter2%zz@b?" + endpoint:          "s3://BUCKET",
		"s3://key:hunter2@b?" + endpoint:             "in the environment",
		"s3://b?endpoint=http://k:hunter2@127.0.0.1": "in the environment",
		"s3://b?endpoint=127.0.0.1:9000":             "https://HOST:PORT",
		"s3://127.0.0.1:9000/b?" + endpoint:          "?endpoint=",
		"s3://?" + endpoint:                          "name of a bucket",
		"s3://b?secret=hunter2&" + endpoint:          `unknown query parameter "secret"`,
		"s3://b?key=hunter2&" + endpoint:             `unknown query parameter "key"`,
		"s3://b?a=hunter2;b&" + endpoint:             "NAME=VALUE",
		"s3://b/hunter2%00?" + endpoint:              "its folder",
		"s3://b?" + endpoint:                         "needs a region",
		strings.Repeat("hunter2", 300):               "2048 bytes",
	} {
		_, err := Open(t.Context(), bad)
		require.ErrorContains(t, err, says, bad)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestGoogleCloudStorageIsRefusedWithoutCredentials(t *testing.T) {
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", t.TempDir()+"/missing.json")
	t.Setenv("GCE_METADATA_HOST", "127.0.0.1:1")
	_, err := Open(t.Context(), "gs://b")
	require.ErrorContains(t, err, "missing.json")
}

func TestThePathAndThePrefixOfAURLNameAFolder(t *testing.T) {
	server := withKeys(t)
	away := server.Away("")
	b, err := Open(t.Context(), server.URL("path")+"&prefix=more")
	require.NoError(t, err)
	assert.Zero(t, away.Hits(), "a bucket that is away must not keep the manager from starting")
	away.End()

	require.NoError(t, b.PutRecord(t.Context(), Folder{"team", "uid"}, Record{}))
	exists, err := server.Objects("").Exists(t.Context(), "path/more/team/uid/record.json")
	require.NoError(t, err)
	assert.True(t, exists)
}

func TestAWrongBucketOrKeyIsNeverAMissingSnapshot(t *testing.T) {
	server := withKeys(t)
	check := func(location, says string) {
		b, err := Open(t.Context(), location)
		require.NoError(t, err)
		s, folder := &stored{t: t, server: server}, Folder{"team", "uid"}
		_, err = b.Record(t.Context(), folder)
		s.assertUnavailable(err, says)
		_, err = b.Latest(t.Context(), folder)
		s.assertUnavailable(err, says)
		s.assertUnavailable(b.Delete(t.Context(), folder, "id"), says[:3])
	}
	check(strings.Replace(server.URL(""), seaweed.Bucket, "absent", 1), "404 NoSuchBucket")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	check(server.URL(""), "403 SignatureDoesNotMatch")
}

func TestNoTextOfAnSDKReachesStatus(t *testing.T) {
	const signed = "https://store.example/b/key?sig=hunter2"
	for says, err := range map[string]error{
		"403 AuthorizationFailure": &azcore.ResponseError{StatusCode: http.StatusForbidden, ErrorCode: "AuthorizationFailure"},
		"400 Bad Request":          &azcore.ResponseError{StatusCode: http.StatusBadRequest, ErrorCode: "hunter2 is wrong"},
		"403 Forbidden":            &googleapi.Error{Code: http.StatusForbidden, Message: "hunter2 may not"},
		"its credentials":          errors.New("get identity: get credentials: hunter2"),
		"the manager's log":        &url.Error{Op: "Get", URL: signed, Err: errors.New("odd")},
	} {
		text := describe(fmt.Errorf("blob: %w", err))
		assert.Contains(t, text, says)
		assert.NotContains(t, text, "hunter2")
	}
	assert.Equal(t, "Get URL: odd", withoutURLs(&url.Error{Op: "Get", URL: signed, Err: errors.New("odd")}))
}
