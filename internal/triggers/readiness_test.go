package triggers

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNothingWaitsForACheckThatHangs(t *testing.T) {
	t.Parallel()
	var last readiness
	first, second, broken := specVersion{"uid", 1}, specVersion{"uid", 2}, errors.New("broken")
	answers, ended := make(chan error), make(chan struct{}, 8)
	hangs, done := func() error { return <-answers }, func() { ended <- struct{}{} }

	require.False(t, last.refresh(first, hangs, done))
	require.False(t, last.refresh(first, hangs, done))
	assert.Zero(t, last.due())
	answers <- broken
	<-ended
	require.True(t, last.refresh(first, hangs, done))
	assert.NotZero(t, last.due())

	last.until = time.Time{}
	require.True(t, last.refresh(first, hangs, done), "the last verdict holds during the next check")
	require.ErrorIs(t, last.err, broken)

	require.False(t, last.refresh(second, func() error { return nil }, done))
	<-ended
	answers <- broken
	<-ended
	require.True(t, last.refresh(second, hangs, done))
	assert.NoError(t, last.err, "a verdict on an earlier spec does not count")
}
