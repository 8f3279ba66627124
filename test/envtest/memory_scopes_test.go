package envtest

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/controllers/session/binding"
	"parley.dev/parley/internal/memoryscope"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

func grantScope(c *scenario.Case, user, scope string) {
	c.Create(&rbacv1.Role{ObjectMeta: c.Meta("scope"), Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"parley.dev"}, Resources: []string{"memoryscopes"}, ResourceNames: []string{scope}, Verbs: []string{"use"}},
	}})
	c.MustKubectl("", "create", "rolebinding", "scope", "--role=scope", "--user="+user)
	c.Until("the role to take effect", func() bool { return may(c, user, c.Namespace, "use parley.dev/memoryscopes "+scope) })
}

func TestAMemoryScopeIsItsUsersOwnOrTakesARight(t *testing.T) {
	c := suite.Parallel(t)
	c.Grant("parley-user", "alice")
	c.Grant("parley-user", "bob")
	c.Grant("parley-admin", "root")
	grantScope(c, "bob", "team/a")
	const refused = "may not use the memory scope"
	tryCreating(c, t,
		attempt{"bob", "memoryScope: bob", ""}, attempt{"bob", "memoryScope: bob/customer", ""}, attempt{"bob", "memoryScope: team/a", ""},
		attempt{"bob", "memoryScope: bobby", refused}, attempt{"bob", "memoryScope: alice", refused},
		attempt{"bob", "memoryScope: sha256-" + strings.Repeat("0", 64), refused},
		attempt{"alice", "memoryScope: team/a", refused}, attempt{"root", "memoryScope: alice", ""},
	)

	s := c.Session("s", "a", inScope("alice"), scenario.Turn("one", "Go."))
	const another = "turns: [{name: two, prompt: Go.}]"
	tryPatches(c, t, "s",
		attempt{"alice", "spec: {" + another + "}", ""},
		attempt{"bob", "spec: {" + another + "}", refused},
		attempt{"bob", "spec: {memoryScope: alice/other}", refused},
		attempt{"bob", "spec: {memoryScope: null, " + another + "}", ""},
		attempt{"bob", "spec: {suspend: true, turns: [{name: one, prompt: Go., cancel: true}]}", ""},
	)
	s.Edit(func(spec *sessionSpec) { spec.Turns = nil })
	for _, route := range []string{"turns", "proxy/import"} {
		code, answer := post(s, "bob", route, `{"name":"two","prompt":"Go."}`)
		assert.Regexp(t, "^403 .*"+refused, fmt.Sprint(code, " ", answer), route)
	}
}

func TestAHashedScopeRunsOnlyTheTurnsOfTheUserWhoseHashItIs(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	alice, eve := strings.Repeat("a", 300), strings.Repeat("e", 300)
	c.Grant("parley-user", alice)
	c.Grant("parley-user", eve)
	const refused = "may not use the memory scope"
	scope := "memoryScope: " + memoryscope.Of(alice)
	tryCreating(c, t,
		attempt{alice, scope + "/customer", ""},
		attempt{alice, scope + ", turns: [{name: one, prompt: Go.}]", refused},
		attempt{eve, scope + ", storage: {existingClaimName: talked}", refused},
		attempt{eve, scope + ", storage: {existingSnapshot: " + someUID + "}", refused},
	)
	c.Session("unscoped", "absent")
	tryPatches(c, t, "unscoped", attempt{eve, "spec: {" + scope + "}", refused})

	s := c.Session("s", "a", inScope(memoryscope.Of(alice)))
	for name, author := range map[string]string{"own": alice, "other": eve} {
		_, err := c.Parley(author).Session("s").Edit(c.Context(), func(session *v1alpha1.AgentSession) {
			session.Spec.Turns = append(session.Spec.Turns, v1alpha1.Turn{Name: name, Prompt: name, By: author})
		})
		require.NoError(t, err)
	}
	s.Completed("own")
	assert.Equal(t, v1alpha1.StopRejected, s.Finished("other").StopReason)
	tryPatches(c, t, "s", attempt{eve, "spec: {turns: [{name: other, prompt: other}]}", refused})
	code, _ := post(s, eve, "turns", `{"name":"posted","prompt":"Go."}`)
	assert.Equal(t, http.StatusForbidden, code)
	assert.Equal(t, []string{"own"}, c.Prompts("a"))
}

func TestAPersonListsAndDeletesTheEntriesOfTheirOwnMemories(t *testing.T) {
	c := suite.Parallel(t)
	remembering(c, "a", "")
	alice, bob := c.Grant("parley-user", "alice"), c.Grant("parley-user", "bob")
	grantScope(c, "bob", "team")
	stored := func(scope string, annotated bool) string {
		store := &v1alpha1.AgentMemory{
			ObjectMeta: c.Meta(binding.ScopedStore("a", scope)), Entries: []v1alpha1.MemoryEntry{{Target: v1alpha1.MemoryNotes, Content: scope}},
		}
		if annotated {
			store.Labels, store.Annotations = map[string]string{v1alpha1.LabelAgent: "a"}, map[string]string{v1alpha1.AnnotationMemoryScope: scope}
		}
		c.Create(store)
		return store.Name
	}
	personal := stored("alice", false)
	stored("alice/customer", true)
	stored("team", true)
	s := c.Private("s", "a", "alice")
	c.Script("a", noting("of the session"))
	_, err := alice.Session("s").Ask(c.Context(), "Note it.")
	require.NoError(t, err)
	idsByContent := func(user *parley.Client) map[string]string {
		memories, err := user.Memories(c.Context())
		require.NoError(t, err)
		ids := map[string]string{}
		for _, memory := range memories {
			ids[memory.Entries[0].Content] = memory.Entries[0].ID
		}
		return ids
	}
	own := storeOf(s).Name
	c.Until("the write to be stored", func() bool { return len(storeNamed(c, own).Entries) > 0 })
	ids := idsByContent(alice)
	assert.ElementsMatch(t, []string{"alice", "alice/customer", "of the session"}, slices.Collect(maps.Keys(ids)))
	assert.Equal(t, []string{"team"}, slices.Collect(maps.Keys(idsByContent(bob))))

	for name, id := range map[string]string{personal: ids["alice"], own: ids["of the session"]} {
		require.ErrorIs(t, bob.DeleteMemoryEntry(c.Context(), name, id), parley.ErrNotFound)
		require.NoError(t, alice.DeleteMemoryEntry(c.Context(), name, id))
		require.ErrorIs(t, alice.DeleteMemoryEntry(c.Context(), name, id), parley.ErrNotFound)
	}
	assert.Len(t, idsByContent(alice), 1)
	assert.Len(t, storeNamed(c, own).Writers, 1, "the write is still known to have been made")
}

func TestNoMemoryCarriesTextFromAPrivateSessionToOthers(t *testing.T) {
	c := suite.Parallel(t)
	remembering(c, "shared", "sharing: Shared, flushMinTurns: 1")
	remembering(c, "scoped", "")
	alice := c.Grant("parley-user", "alice")
	for name, content := range map[string]string{"shared": "For all.", binding.ScopedStore("scoped", "alice"): "Personal."} {
		c.Create(&v1alpha1.AgentMemory{
			ObjectMeta: c.Meta(name), Entries: []v1alpha1.MemoryEntry{{Target: v1alpha1.MemoryNotes, Content: content}},
		})
	}

	private := c.Private("private", "shared", "alice")
	c.Script("shared", noting("A secret."))
	result, err := alice.Session("private").Ask(c.Context(), "Note it.")
	require.NoError(t, err)
	assert.Contains(t, result.Output, "this session is private")
	private.Edit(scenario.Suspend(true))
	private.AwaitPhase(v1alpha1.SessionSuspended)
	requests := c.Requests("shared")
	require.Len(t, requests, 2, "there is no flush")
	assert.Contains(t, requests[0].System, "For all.")
	assert.Equal(t, []string{"For all."}, contentsOf(storeNamed(c, "shared")))

	ownerless := c.Session("ownerless", "scoped", inScope("alice"))
	note(ownerless, "Said here.")
	c.Script("scoped", model.Reply{Calls: []model.Call{{Name: "memory", Arguments: `{"action":"remove","old_text":"absent"}`}}})
	assert.Contains(t, ownerless.Answer("Forget it."), "- [notes] Said here.\n(1 that only your instructions list)")
	_, log := ownerless.Live("log")
	assert.NotContains(t, log, "Personal.")
}
