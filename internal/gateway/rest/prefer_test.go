package rest

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyRespondAsyncLimitsAWait(t *testing.T) {
	read := func(values ...string) (time.Duration, error) {
		return preferredWait(&http.Request{Header: http.Header{"Prefer": values}})
	}
	for header, want := range map[string]time.Duration{
		"": 0, "wait=5": 0, "wait=soon": 0, "return=minimal": 0,
		"respond-async": time.Second, "Respond-Async; x=y, other, wait = \"7\"": 7 * time.Second,
	} {
		got, err := read(header)
		require.NoError(t, err, header)
		assert.Equal(t, want, got, header)
	}
	for _, wait := range []string{"wait=0", "wait=61", "wait=soon"} {
		_, err := read("respond-async", wait)
		assert.ErrorContains(t, err, "from 1 to 60", wait)
	}
}
