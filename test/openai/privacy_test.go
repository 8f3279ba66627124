package openai

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/conversations"
	"github.com/openai/openai-go/v3/responses"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/test/scenario"
)

const parleyUser = "--clusterrole=parley-user"

func TestAnotherCallersIDsGiveNothing(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	ada, eve, ctx := r.as("ada", parleyUser), r.as("eve", parleyUser), r.Context()
	made, err := r.sdk.Conversations.New(ctx, conversations.ConversationNewParams{Metadata: map[string]string{"topic": "layoffs"}}, ada...)
	require.NoError(t, err)
	first := r.respond(ask("a", "About the layoffs.", in(made.ID)), ada...)
	stored, err := json.Marshal(r.sessions())
	require.NoError(t, err)
	assert.NotContains(t, string(stored), "layoffs")

	_, getErr := r.sdk.Responses.Get(ctx, first.ID, responses.ResponseGetParams{}, eve...)
	_, cancelErr := r.sdk.Responses.Cancel(ctx, first.ID, eve...)
	_, readErr := r.sdk.Conversations.Get(ctx, made.ID, eve...)
	_, deleteErr := r.sdk.Conversations.Delete(ctx, made.ID, eve...)
	for _, err := range []error{getErr, cancelErr, readErr, deleteErr} {
		refused(t, err, http.StatusNotFound, "not_found", "")
	}
	refused(t, r.respondErr(ask("a", "And?", in(made.ID)), eve...), http.StatusNotFound, "not_found", "conversation")
	refused(t, r.respondErr(ask("a", "And?", after(first)), eve...),
		http.StatusNotFound, "previous_response_not_found", "previous_response_id")
	assert.Len(t, r.Requests("a"), 1)
}

func TestAChatAndAKeyOutlastTheTokenAndAreStoredUnderTheCallersSecret(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	answer, session := r.chat(chatOf("a", "Q1"), append(r.as("ada", parleyUser), key("1"))...)
	// Each gateway has a token of its own.
	for _, id := range []string{"2", "2"} {
		_, continued := r.chat(chatOf("a", "Q1", answer, "Q2"), append(through(r.GatewayAs("ada")), key(id))...)
		assert.Equal(t, session, continued)
	}
	assert.Equal(t, []string{"Q1", "Q2"}, r.Prompts("a"))

	// A shared gateway writes the plain digests, which anyone could compute from a guess.
	_, plain := r.chat(chatOf("a", "Q1"), append(through(r.SharedGatewayAs("ada")), key("1"))...)
	assert.NotEqual(t, session, plain)
	guessed, private := r.session(plain).Get(), r.session(session).Get()
	assert.Equal(t, []string{"", "", "ada", "ada"},
		[]string{guessed.Spec.Owner, guessed.Spec.MemoryScope, private.Spec.Owner, private.Spec.MemoryScope})
	require.Len(t, marks(r.session(plain)), 1)
	for name, value := range guessed.Labels {
		if name != "parley.dev/origin" {
			assert.NotEqual(t, value, private.Labels[name], name)
		}
	}

	r.as("eve", parleyUser)
	var keys [][]byte
	for _, user := range []string{"ada", "eve"} {
		secret, err := r.Parley(user).Session(session).DigestKey(r.Context())
		require.NoError(t, err)
		keys = append(keys, secret)
	}
	assert.NotEqual(t, keys[0], keys[1])
}

func TestACopiedLabelDrawsNoChatIntoAnotherUsersSession(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	ada := r.as("ada", parleyUser)
	r.as("eve", parleyUser)
	answer, session := r.chat(chatOf("a", "Q1"), ada...)
	_, err := r.Parley("eve").Create(r.Context(), &v1alpha1.AgentSession{
		ObjectMeta: metav1.ObjectMeta{Name: "copy", Labels: r.session(session).Get().Labels},
		Spec:       v1alpha1.AgentSessionSpec{AgentRef: v1alpha1.AgentRef{Name: "a"}, Owner: "eve", SharedWith: []string{"ada"}},
	})
	require.NoError(t, err)
	_, continued := r.chat(chatOf("a", "Q1", answer, "Q2"), ada...)
	assert.Equal(t, session, continued)
}

func TestAMemberCannotDrawTheOwnersOtherChatIntoASharedSession(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	ada := r.as("ada", parleyUser)
	r.as("eve", parleyUser)
	answer, secret := r.chat(chatOf("a", "Q1"), ada...)
	_, open := r.chat(chatOf("a", "Q1?"), ada...)
	_, err := r.Parley("ada").Session(open).Share(r.Context(), client.ShareOptions{Add: []string{"eve"}})
	require.NoError(t, err)

	own := marks(r.session(open))
	require.Len(t, own, 1)
	_, err = r.Parley("eve").Session(open).Edit(r.Context(), func(s *v1alpha1.AgentSession) {
		for name := range r.session(secret).Get().Labels {
			if strings.HasPrefix(name, "chat.parley.dev/") {
				s.Labels[name] = own[0]
			}
		}
	})
	require.NoError(t, err)
	require.NoError(t, r.Parley("ada").Session(secret).Delete(r.Context()))
	_, continued := r.chat(chatOf("a", "Q1", answer, "Q2"), ada...)
	assert.NotEqual(t, open, continued)
}

// The digests are those that the released gateway wrote for ada: of the key "1", and of the chat "Q1", "A1" with the agent a.
func TestASessionAsTheReleasedGatewayLeftItGoesOnByEachOfItsIDs(t *testing.T) {
	const name, history = "key-c0a39d31b30e07d7a554dd4619ffd140", "chat.parley.dev/f220b99ba325f599f5e75944a0536627"
	r := newRig(t, scenario.NoWorkspace)
	ada, bob := r.as("ada", parleyUser), r.as("bob", parleyUser)
	released := &v1alpha1.AgentSession{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: r.Namespace, Annotations: map[string]string{"parley.dev/metadata": `{"topic":"old"}`},
			Labels: map[string]string{"parley.dev/origin": "chat-completions", history: "1." + name},
		},
		Spec: v1alpha1.AgentSessionSpec{
			AgentRef: v1alpha1.AgentRef{Name: "a"}, MemoryScope: "ada", Turns: []v1alpha1.Turn{{Name: name, Prompt: "Q1", Agent: "a"}},
		},
	}
	r.Create(released)
	r.session(name).Completed(name)

	assert.Equal(t, echo+"Q1", r.respond(ask("a", "Q1", in(name)), append(ada, key("1"))...).OutputText())
	_, continued := r.chat(chatOf("a", "Q1", "A1", "Q2"), ada...)
	assert.Equal(t, name, continued)
	third := r.respond(ask("a", "Q3", in(name)), ada...)
	r.respond(ask("a", "Q4", after(third)), ada...)
	firstID := fmt.Sprintf("resp_%s_%.8s_%[1]s", name, released.UID)
	first, err := r.sdk.Responses.Get(r.Context(), firstID, responses.ResponseGetParams{}, ada...)
	require.NoError(t, err)
	assert.Equal(t, echo+"Q1", first.OutputText())
	conversation, err := r.sdk.Conversations.Get(r.Context(), name, ada...)
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"topic": "old"}, conversation.Metadata)

	assert.Contains(t, refused(t, r.respondErr(ask("a", "Mine?", in(name)), bob...), http.StatusForbidden, "forbidden", ""), "scope")
	assert.Equal(t, []string{"Q1", "Q2", "Q3", "Q4"}, r.Prompts("a"))
}

func TestAChatAndAKeyFromBeforePrivateSessionsKeepTheirSession(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	ada := r.as("ada", parleyUser)
	answer, session := r.chat(chatOf("a", "Q1"), append(through(r.SharedGatewayAs("ada")), key("1"))...)
	_, err := r.Parley("ada").Session(session).Edit(r.Context(), func(s *v1alpha1.AgentSession) { s.Spec.MemoryScope = "ada" })
	require.NoError(t, err)
	_, retried := r.chat(chatOf("a", "Q1"), append(through(r.GatewayAs("ada")), key("1"))...)
	assert.Equal(t, session, retried)
	said := []string{"Q1", answer}
	for _, question := range []string{"Q2", "Q3"} {
		answer, continued := r.chat(chatOf("a", append(said, question)...), ada...)
		assert.Equal(t, session, continued)
		said = append(said, question, answer)
	}
	assert.Equal(t, []string{"Q1", "Q2", "Q3"}, r.Prompts("a"))
}

func TestAnEndUsersScopeBeginsWithTheCallersName(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	p := chatOf("a", "Hi")
	p.User = openai.String(strings.Repeat("long", 100))
	_, session := r.chat(p, r.as("ada", parleyUser)...)
	assert.Regexp(t, "^ada/[0-9a-f]{32}$", r.session(session).Get().Spec.MemoryScope)
}
