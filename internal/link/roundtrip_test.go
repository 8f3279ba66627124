package link_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/link"
)

// JSON silently drops a field of an embedded struct whose name the outer struct also has.
func TestTheWholeStampCrossesTheLink(t *testing.T) {
	sent := link.Desired{Stamp: link.Stamp{Generation: 3, Mode: link.Run, Binding: "uid/1/", JournalID: "id"}, Binding: &link.Binding{Instructions: "Go."}}
	data, err := json.Marshal(sent)
	require.NoError(t, err)
	var received link.Desired
	require.NoError(t, json.Unmarshal(data, &received))
	assert.Equal(t, sent, received)
}
