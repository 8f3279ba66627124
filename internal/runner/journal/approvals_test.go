package journal

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
)

func TestWaitingForApprovalIsNotRunningTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := open(t, t.TempDir())
		after := func(wait time.Duration, bodies ...Body) {
			time.Sleep(wait)
			require.NoError(t, j.Append(For("one", bodies...)...))
		}
		after(0, &TurnAccepted{}, &TurnStarted{})
		after(time.Second, &Replied{Message: conversation.Message{Calls: []conversation.ToolCall{{ID: "call"}}}},
			&ApprovalRequested{ID: "id", CallID: "call"})
		after(time.Hour, &ApprovalDecided{ID: "id", Allowed: true})
		after(time.Hour, &ToolStarted{CallID: "call"})
		after(time.Second, &ToolFinished{CallID: "call"})

		assert.Equal(t, 2*time.Second, j.state.Turn("one").Ran)
	})
}

func TestImportRefusesApprovalsAndChangesThatParleyNeverWrites(t *testing.T) {
	for body, want := range map[Body]bool{
		&ApprovalRequested{ID: "id", Deadline: time.Now()}:                      true,
		&ApprovalRequested{ID: "not an id", Deadline: time.Now()}:               false,
		&ApprovalRequested{ID: "id"}:                                            false,
		&ApprovalDecided{ID: "id"}:                                              true,
		&ApprovalDecided{ID: "id", Allowed: true}:                               false,
		&FilesChanged{Files: []live.FileChange{{Path: "a", Change: "Deleted"}}}: true,
		&FilesChanged{Files: []live.FileChange{{Path: "a", Change: "Renamed"}}}: false,
		&FilesChanged{Files: []live.FileChange{{Change: "Created"}}}:            false,
	} {
		assert.Equal(t, want, (&Event{Time: time.Now(), Turn: "one", Body: body}).plausible(), "%+v", body)
	}
}

func TestWaitingForTheCallerIsNotRunningTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := open(t, t.TempDir())
		after := func(wait time.Duration, bodies ...Body) {
			time.Sleep(wait)
			require.NoError(t, j.Append(For("one", bodies...)...))
		}
		after(0, &TurnAccepted{}, &TurnStarted{})
		after(time.Second, &Replied{Message: conversation.Message{Calls: []conversation.ToolCall{{ID: "call"}}}},
			&CallerAsked{CallIDs: []string{"call"}})
		after(time.Hour, &CallerAnswered{CallerResults: live.CallerResults{Results: []live.CallerResult{{CallID: "call"}}}})
		after(time.Hour, &ToolStarted{CallID: "call"}, &ToolFinished{CallID: "call"})
		after(time.Second, &Replied{})
		assert.Equal(t, 2*time.Second, j.state.Turn("one").Ran)
	})
}
