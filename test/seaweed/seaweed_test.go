package seaweed

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheServerChecksKeysAndAFaultKeepsToItsPrefix(t *testing.T) {
	s, err := Start(t.Context(), Options{})
	require.NoError(t, err)
	t.Cleanup(s.Stop)
	ctx, data := t.Context(), []byte("some bytes")

	held := s.Hold(http.MethodPut, "a/", "")
	written := make(chan error)
	go func() { written <- s.Proxied("a/").WriteAll(ctx, "key", data, nil) }()
	<-held.Reached()
	require.NoError(t, s.Proxied("b/").WriteAll(ctx, "key", data, nil))
	exists, err := s.Objects("a/").Exists(ctx, "key")
	require.NoError(t, err)
	assert.False(t, exists)
	held.End()
	require.NoError(t, <-written)
	read, err := s.Objects("").ReadAll(ctx, "a/key")
	require.NoError(t, err)
	assert.Equal(t, data, read)

	s.SecretKey = "wrong"
	_, err = s.Proxied("").ReadAll(ctx, "a/key")
	assert.ErrorContains(t, err, "SignatureDoesNotMatch")
}
