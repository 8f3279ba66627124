package bucket

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"strings"
	"syscall"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"gocloud.dev/gcerrors"
	"google.golang.org/api/googleapi"

	"parley.dev/parley/internal/clip"
)

const maxLoggedBytes = 1000

var (
	// anyURL matches a URL, whose query may hold a signature.
	anyURL    = regexp.MustCompile(`"?\w+://[^\s"]*"?`)
	errorCode = regexp.MustCompile(`^[A-Za-z.]{1,64}$`)
	// noCredentials matches the three SDKs' failures to get credentials, which share no type.
	noCredentials = regexp.MustCompile(`get identity:|oauth2[:/]|\wCredential(:| authentication failed)`)
)

// unavailable says that the bucket could not be used. Its text goes into a session's status, so it has none of the SDK's,
// which may quote a signed URL, the id of a key or the name of an account.
type unavailable struct {
	text  string
	cause error
}

func (e *unavailable) Error() string { return e.text }
func (e *unavailable) Unwrap() error { return e.cause }

// explain takes the outcome of a request, which may be nil.
func (b *Bucket) explain(ctx context.Context, subject string, err error) error {
	if err == nil || errors.Is(err, ErrDamaged) {
		return err
	}
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w", subject, context.Cause(ctx))
	}
	b.logging.Do(func() { slog.Warn("a request to the bucket failed", "cause", withoutURLs(err)) })
	return &unavailable{subject + ": " + describe(err), err}
}

func describe(err error) string {
	status, code := answerOf(err)
	errno, isErrno := errors.AsType[syscall.Errno](err)
	switch {
	case noCredentials.MatchString(err.Error()):
		return "the manager could not get its credentials; its log has the cause"
	case status >= http.StatusMultipleChoices && errorCode.MatchString(code):
		return fmt.Sprintf("the bucket answered %d %s", status, code)
	case status >= http.StatusMultipleChoices:
		return fmt.Sprintf("the bucket answered %d %s", status, http.StatusText(status))
	case has[*net.DNSError](err):
		return "the bucket's host name cannot be resolved"
	case has[*tls.CertificateVerificationError](err):
		return "the bucket's certificate cannot be verified"
	case errors.Is(err, context.DeadlineExceeded):
		return "the bucket did not answer in time"
	case isErrno:
		return "the connection to the bucket failed: " + errno.Error()
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed):
		return "the connection to the bucket was cut"
	}
	return "the request failed; the manager's log has the cause"
}

// answerOf returns the HTTP status and the store's own code for an error, or zeros if the store did not answer.
func answerOf(err error) (status int, code string) {
	if azure, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return azure.StatusCode, azure.ErrorCode
	}
	if google, ok := errors.AsType[*googleapi.Error](err); ok {
		return google.Code, ""
	}
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		status = response.HTTPStatusCode()
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		code = refusal.ErrorCode()
	}
	return status, code
}

// worthRepeating is false for an answer that would come again, and for a request that the SDK has repeated already.
func worthRepeating(err error) bool {
	if errors.Is(err, ErrDamaged) || gcerrors.Code(err) == gcerrors.NotFound || has[*retry.MaxAttemptsError](err) {
		return false
	}
	status, _ := answerOf(err)
	return status < http.StatusMultipleChoices || status >= http.StatusInternalServerError ||
		status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
}

func has[Kind error](err error) bool {
	_, ok := errors.AsType[Kind](err)
	return ok
}

// withoutURLs makes an SDK's error fit for the manager's log.
func withoutURLs(err error) string {
	return clip.Ellipsis(strings.Join(strings.Fields(anyURL.ReplaceAllString(err.Error(), "URL")), " "), maxLoggedBytes)
}
