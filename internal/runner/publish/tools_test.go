package publish_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/publish"
	"parley.dev/parley/internal/runner/tools/tool"
)

func TestNeitherAChildNorACallOutsideTheJournalPublishes(t *testing.T) {
	t.Parallel()
	empty, err := journal.Open(t.TempDir(), 0)
	require.NoError(t, err)
	defer empty.Close()
	tools := (&publish.Publisher{Journal: empty, Config: &link.Git{Push: true, Forge: &link.Forge{}}}).Tools()
	assert.Len(t, tools.Offered(tool.Gate{}), 2)
	assert.Empty(t, tools.Offered(tool.Gate{Child: true}))

	result := tools.Run(t.Context(), conversation.ToolCall{Name: catalog.ToolPostComment, Arguments: `{"number":1,"body":"Hello."}`}, nil)
	assert.Contains(t, result.Output, "only the model's own calls")
}
