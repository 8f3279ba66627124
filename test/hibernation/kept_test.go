package hibernation

import (
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

// keepsItsClaim waits for the reason, and returns its message.
func keepsItsClaim(s *scenario.Session, reason string) string {
	s.T.Helper()
	message := s.AwaitCondition(v1alpha1.ConditionHibernated, metav1.ConditionFalse, reason)
	got := s.Get().Status
	assert.Nil(s.T, got.Snapshot())
	assert.DirExists(s.T, volumeOf(s))
	assert.False(s.T, meta.IsStatusConditionTrue(got.Conditions, v1alpha1.ConditionStalled))
	return message
}

func TestAnUnfinishedTurnKeepsTheClaim(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", func(a *agentSpec) { a.Permissions = v1alpha1.PermissionsAsk })
	s := c.Session("s", "a", scenario.HibernateSoon, scenario.Turn("asks", "run: "+writeNote))
	call := s.AwaitPhase(v1alpha1.SessionAwaitingApproval).PendingApprovals[0]
	keepsItsClaim(s, v1alpha1.ReasonUnfinishedTurn)

	require.NoError(t, s.Handle().Approve(c.Context(), call.ID, ""))
	s.Completed("asks")
	s.Hibernate()
	assert.Equal(t, "kept\n", readNote(s))
}

func TestAnUndeliveredWriteKeepsTheClaim(t *testing.T) {
	c := suite.Parallel(t)
	var mended, delivered atomic.Bool
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		delivered.Store(true)
	}))
	c.Agent("a", scenario.NoWorkspace, func(a *agentSpec) { a.Memory = &v1alpha1.Memory{Webhook: &v1alpha1.MemoryWebhook{URL: url}} })
	c.Script("a", model.Reply{Calls: []model.Call{{Name: "memory", Arguments: `{"action":"add","target":"notes","content":"A fact."}`}}})
	s := c.Session("s", "a")
	s.Answer("Note it.")
	s.Edit(scenario.Suspend(true), scenario.HibernateSoon)
	keepsItsClaim(s, v1alpha1.ReasonUndeliveredWrites)

	mended.Store(true)
	s.Edit(scenario.Suspend(false))
	s.AwaitHibernation(v1alpha1.HibernationHibernated)
	assert.True(t, delivered.Load())
}

func TestAFileThatCannotBeCopiedKeepsTheClaimUntilATurnRemovesIt(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	c.Grant("parley-user", "alice")
	s, private := withNote(c.Session("s", "a")), c.Private("private", "a", "alice")
	s.Shell(uncopyable)
	_, err := c.Parley("alice").Session("private").Ask(c.Context(), "run: "+uncopyable)
	require.NoError(t, err)
	s.Edit(scenario.HibernateSoon)
	private.Edit(scenario.HibernateSoon)
	assert.Contains(t, keepsItsClaim(s, v1alpha1.ReasonFileNotCopyable), "awkward")
	assert.NotContains(t, keepsItsClaim(private, v1alpha1.ReasonFileNotCopyable), "awkward")
	private.AwaitEvent(v1alpha1.ReasonFileNotCopyable)
	assert.NotContains(t, c.MustKubectl("", "get", "events", "--field-selector=involvedObject.name=private"), "awkward")

	s.Shell("rm -r awkward")
	s.Hibernate()
	stillHasItsNote(s)
}

// uncopyable nests folders deeper than a snapshot takes them.
const uncopyable = `d=$(printf 'd/%.0s' $(seq 1030)); mkdir -p awkward/$d; cd awkward/$d; mkdir -p $d`

func TestAnAdoptedClaimIsKept(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	old := withNote(c.Session("old", "a", retention(v1alpha1.RetentionRetain)))
	claim := old.Get().Status.ClaimName
	c.Delete(old.Get())
	heir := c.Session("heir", "a", scenario.HibernateSoon, func(spec *sessionSpec) { spec.Storage.ExistingClaimName = claim })
	assert.Contains(t, keepsItsClaim(heir, v1alpha1.ReasonAdoptedClaim), "existingClaimName")
}

// The journal is of the first release's format, and that release's runner was killed in a turn. Its volume had no attachments,
// and its status no asleepSince.
func TestAVolumeOfTheFirstReleaseHibernatesWithoutEverHavingRun(t *testing.T) {
	const frozen = "../../internal/runner/journal/testdata/v1"
	c := suite.Parallel(t)
	c.Agent("coder")
	s := c.Session("s", "coder", scenario.Suspend(true))
	s.AwaitPhase(v1alpha1.SessionSuspended)
	claim := children.Claim(s.Get())
	c.Create(claim)
	var volume string
	c.Until("the volume", func() bool {
		volume, _ = cluster.VolumeOf(t.Context(), c.Key(claim.Name)) // it fails until the claim is bound
		return volume != ""
	})
	require.NoError(t, os.CopyFS(filepath.Join(volume, "state"), os.DirFS(frozen)))
	c.OnHost(volume, "rm state/events.txt; mkdir workspace home; cd workspace; "+writeNote)
	c.MustKubectl("", "patch", "agentsession", "s", "--subresource=status", "--type=merge", "-p",
		"status: {claimName: "+claim.Name+", journalID: 4dee5e45p7c22h3bisztp2dvj5, journalSequence: 21, "+
			"agent: {name: coder, uid: agent-uid, generation: 2, workspace: true}}")

	// Status is behind the journal, so only the packer can know of the turn.
	s.Edit(scenario.HibernateSoon)
	assert.Contains(t, keepsItsClaim(s, v1alpha1.ReasonSaveFailed), "UnfinishedTurn")

	s.Edit(func(spec *sessionSpec) { spec.Closed = true })
	s.Hibernate()
	events := s.Events(parley.LogOptions{})
	assert.Contains(t, s.Transcript(), "user: Find the bug.")
	for name, want := range map[string]string{"find": "Done", "fix": "Cancelled", "queued": "Cancelled"} {
		code, body := s.Live("turns/" + name)
		assert.Equal(t, http.StatusOK, code)
		assert.Contains(t, body, `"stopReason":"`+want+`"`)
	}
	assert.Empty(t, s.Pods())
	assert.Equal(t, "kept\n", readNote(s))
	assert.Equal(t, events, s.Events(parley.LogOptions{})[:len(events)])
	assert.Empty(t, c.Requests("coder"))
}
