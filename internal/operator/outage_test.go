package operator

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

func TestARequestIsRepeatedSoonAfterAnOutageOfAnyLength(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		back := time.Now().Add(time.Hour)
		_, err := throughOutage(t.Context(), func() (int, error) {
			if time.Now().Before(back) {
				return 0, &url.Error{Err: &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}}
			}
			return 0, apierrors.NewResourceExpired("too old")
		})
		assert.True(t, apierrors.IsResourceExpired(err), "an answer is the caller's to deal with")
		assert.Less(t, time.Since(back), 2*outagePoll)
	})
}

func TestAProgramStartsOnlyWhenTheAPIServerIsReady(t *testing.T) {
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) == 1 {
			http.Error(w, "readyz check failed", http.StatusInternalServerError)
		}
	}))
	defer server.Close()
	require.NoError(t, AwaitAPIServer(t.Context(), &rest.Config{Host: server.URL}))
	assert.EqualValues(t, 2, asked.Load())
}
