package link

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARunnerOfAnEarlierReleaseIsNotBoundToWriteAPrivateSessionToASharedMemory(t *testing.T) {
	earlier := AllFeatures()
	earlier.ReadOnlyMemory = false
	desired := func(store string, private bool) *Desired {
		return &Desired{Binding: &Binding{Identity: Identity{Agent: "a", Memory: store}, Memory: &MemoryConfig{PrivateSession: private}}}
	}

	assert.Nil(t, earlier.Restrict(desired("a", true)).Binding)
	assert.ErrorContains(t, earlier.Problem(desired("a", true), nil), "only reads a Shared memory")
	assert.NotNil(t, earlier.Restrict(desired("a", false)).Binding)
	assert.NotNil(t, earlier.Restrict(desired("a-scoped", true)).Binding)
}
