package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/bounds"
	"parley.dev/parley/internal/gateway/exchange"
)

// switchGracePeriod is how long the switch of a request with an idempotency key outlasts its caller.
const switchGracePeriod = 10 * time.Minute

var (
	errNotLatest = refusal(http.StatusConflict, "previous_response_not_latest", "previous_response_id",
		"the session has gone on since that response, and cannot go back: "+
			"name its latest response, or its conversation, or send the history as input to begin another")
	errResent = refusal(http.StatusConflict, "already_sent", "",
		"this is the SDK's retry of a request that had arrived, so it was not run again: stream the answer, or allow it more time")
	errKeyReused = refusal(http.StatusConflict, "idempotency_key_reused", "", "that Idempotency-Key was used for another request")
)

// turnRequest is what a request wants of an agent, whichever API it came by.
type turnRequest struct {
	*caller
	// origin is the API, and param the member of its request that has the messages.
	origin, param string
	// agent is empty for whichever the session has.
	agent    string
	user     string
	schema   json.RawMessage
	tools    live.CallerTools
	messages []message
	settings settings
	// chat is the front end's own id for the conversation, if it sends one.
	chat string
	// replays is true if the messages are the whole history, and restarted once that has had to begin a new session.
	replays, restarted bool
	// hasAnswers is true if the history that begins a new session may have had one before.
	hasAnswers bool
	// noWorkspace is true if the Agent is known to have none.
	noWorkspace bool
	// releaseBody frees the memory of the request's files. Other requests wait for it, and a send may take hours.
	releaseBody func()

	idempotencyKey string
	// resent is true for a request that an SDK repeats by itself, with no such key.
	resent bool
	// unstored is true for a request whose session must not outlast it.
	unstored bool
	// asksToStore is true for a request that has "store": true, and does not merely get that by default.
	asksToStore bool
}

// keyed reports whether the request has an idempotency key. Its turn then belongs to every request with that
// key, so none of them cancels it by failing or hanging up.
func (a *turnRequest) keyed() bool { return a.idempotencyKey != "" }

// turnName is empty unless the request has an idempotency key. It is then also the name of a new session.
func (a *turnRequest) turnName(key exchange.DigestKey) string {
	if !a.keyed() {
		return ""
	}
	return "key-" + key.Digest(a.scope, a.user, a.idempotencyKey)
}

// readEndUser takes the end user from the body or else from Open WebUI's header, and the chat's id.
func (a *turnRequest) readEndUser(body *object, header http.Header) {
	a.user, a.chat = cmp.Or(readUser(body), header.Get("X-OpenWebUI-User-Id")), header.Get("X-OpenWebUI-Chat-Id")
}

// prepare makes the checks that change nothing, so an SDK may retry after any error from it.
func (a *turnRequest) prepare(w http.ResponseWriter, r *http.Request) error {
	var lookups errgroup.Group
	lookups.Go(func() error { return a.checkAgent(r.Context()) })
	lookups.Go(func() error { return a.identify(r.Context()) })
	if err := lookups.Wait(); err != nil {
		return err
	}
	a.idempotencyKey = r.Header.Get("Idempotency-Key")
	a.resent = !a.keyed() && cmp.Or(r.Header.Get("X-Stainless-Retry-Count"), "0") != "0"
	forbidRetries(w)
	return nil
}

func (a *turnRequest) checkAgent(ctx context.Context) error {
	if a.agent == "" {
		return nil
	}
	agent, err := findAgent(ctx, a.client, a.agent)
	// A caller may have the right to use an Agent, and none to read it.
	if errors.Is(err, client.ErrForbidden) {
		return nil
	}
	a.noWorkspace = err == nil && agent.Spec.Workspace == nil
	return err
}

func (a *turnRequest) turn(key exchange.DigestKey, messages []message) (*v1alpha1.Turn, error) {
	turn := &v1alpha1.Turn{Name: a.turnName(key), Prompt: promptOf(messages), Agent: a.agent, ModelSettings: a.settings.ModelSettings}
	if a.restarted {
		turn.Prompt = restartNote + turn.Prompt
	}
	if err := bounds.CheckPromptSize(turn.Prompt); err != nil {
		return nil, refusal(http.StatusBadRequest, "context_length_exceeded", a.param,
			"the messages that the session does not have make a prompt that %v", err)
	}
	for _, f := range filesOf(messages) {
		turn.Attachments = append(turn.Attachments, f.Attachment)
	}
	if len(turn.Attachments) > live.MaxAttachments {
		return nil, refusal(http.StatusBadRequest, "context_length_exceeded", a.param,
			"the messages that the session does not have hold %d images and files, and a turn may have %d",
			len(turn.Attachments), live.MaxAttachments)
	}
	if a.schema != nil {
		turn.OutputSchema = &runtime.RawExtension{Raw: a.schema}
	}
	return turn, nil
}

// notice is what the person who reads the answer should be told beside it.
func (a *turnRequest) notice() string {
	if a.restarted {
		return restartNotice
	}
	return ""
}

// listedTurn returns the turn of this name that a session lists, or nil.
func listedTurn(session *v1alpha1.AgentSession, name string) *v1alpha1.TurnStatus {
	turns := turnsOf(session)
	if at := slices.IndexFunc(turns, func(turn v1alpha1.TurnStatus) bool { return turn.Name == name }); at >= 0 {
		return &turns[at]
	}
	return nil
}

// findTurn is listedTurn for any turn of the session's life. The log has those that status no longer lists.
func (a *turnRequest) findTurn(ctx context.Context, session *v1alpha1.AgentSession, name string) (*v1alpha1.TurnStatus, error) {
	listed := listedTurn(session, name)
	forgotten := listed == nil && a.keyed() && session.Status.TurnCount > int64(len(session.Status.Turns))
	// Status shows a refusal in place of the turn while another request tries the key with another prompt.
	hidden := listed != nil && listed.StopReason == v1alpha1.StopRejected && listed.FinishedAt == nil
	if !forgotten && !hidden || session.Spec.Suspend || session.Spec.Closed {
		return listed, nil
	}
	turn := &v1alpha1.TurnStatus{Name: name}
	for event, err := range a.client.Session(session.Name).Log(ctx, client.LogOptions{Turn: name}) {
		if errors.Is(err, client.ErrNotFound) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if event.Type == live.TurnStarted {
			turn.Agent = event.Agent
			break
		}
	}
	return turn, nil
}

// resume sends the messages to a session that exists. If after names a turn, its history must end there.
func (a *turnRequest) resume(ctx context.Context, session *v1alpha1.AgentSession, after string, messages []message) (*run, error) {
	// Only an idempotency key puts a digest in a session that exists.
	key, err := a.digestKey(ctx, session.Name, session.Private() && a.keyed())
	if err != nil {
		return nil, err
	}
	turn, err := a.turn(key, messages)
	if err != nil {
		return nil, err
	}
	switch earlier, err := a.findTurn(ctx, session, turn.Name); {
	case err != nil:
		return nil, err
	case earlier != nil && earlier.Agent != "" && a.agent != "" && earlier.Agent != a.agent:
		return nil, errKeyReused
	case earlier != nil:
		return a.send(ctx, session, turn, nil)
	}
	admit := func(session *v1alpha1.AgentSession) error {
		if err := a.checkNotResent(ctx, session, after, turn); err != nil || after == "" {
			return err
		}
		return a.checkEndsWith(ctx, session, after, turn)
	}
	// A request that is refused must not have switched the agent.
	if err := admit(session); err != nil {
		return nil, err
	}
	handle, first := a.client.Session(session.Name), awaitsFirstResponse(session)
	if session, err = a.updateSession(ctx, session); err != nil {
		return nil, err
	}
	// The live API takes no upload while status still shows the conversation as suspended, and Resume waits for status.
	if first && len(turn.Attachments) > 0 {
		if err := handle.Resume(ctx); err != nil {
			return nil, err
		}
	}
	if err := upload(ctx, handle, messages); err != nil {
		return nil, err
	}
	// A history whose session does not admit it goes to a new one, which needs the files again.
	if !a.replays {
		a.releaseBody()
	}
	if err := a.switchAgent(ctx, session); err != nil {
		return nil, err
	}
	return a.send(ctx, session, turn, admit)
}

// updateSession gives a session the longer TTL of one that is continued, and a new conversation its first agent.
func (a *turnRequest) updateSession(ctx context.Context, session *v1alpha1.AgentSession) (*v1alpha1.AgentSession, error) {
	if !exchange.HasInitialTTL(session) && !awaitsFirstResponse(session) {
		return session, nil
	}
	defaults, err := a.client.SessionDefaults(ctx, cmp.Or(a.agent, session.Spec.AgentRef.Name))
	// The switch or the send reports an Agent that has gone.
	if err != nil && !errors.Is(err, client.ErrNotFound) {
		return nil, err
	}
	return a.client.Session(session.Name).Edit(ctx, func(session *v1alpha1.AgentSession) {
		extendTTL(session, defaults)
		if awaitsFirstResponse(session) {
			adoptDefaults(session, defaults)
			a.setMemoryScope(session, a.user)
			session.Spec.Suspend, session.Spec.AgentRef.Name = false, a.agent
		}
	})
}

// switchAgent returns once the session has the agent that the request names. It waits for another
// request's switch too, because a turn that was queued behind that would be rejected if it were withdrawn.
func (a *turnRequest) switchAgent(ctx context.Context, session *v1alpha1.AgentSession) error {
	var providers []string
	switch bound := session.Status.Agent; {
	case a.agent == "":
		return nil
	case a.agent != session.Spec.AgentRef.Name:
	case bound == nil || bound.Name == a.agent:
		return nil
	default:
		providers = session.Spec.Providers
	}
	if err := a.endWait(ctx, session); err != nil {
		return err
	}
	if a.keyed() {
		// A duplicate may be waiting for this switch, which a hang-up would withdraw.
		var done func()
		ctx, done = withGracePeriod(ctx, switchGracePeriod)
		defer done()
	}
	return a.client.Session(session.Name).Switch(ctx, a.agent, providers...)
}

func (a *turnRequest) send(
	ctx context.Context, session *v1alpha1.AgentSession, turn *v1alpha1.Turn, admit func(*v1alpha1.AgentSession) error,
) (*run, error) {
	sent, err := exchange.SendWithTools(ctx, a.client.Session(session.Name), *turn, a.callerTools(), admit)
	if errors.Is(err, client.ErrNameReused) {
		return nil, errKeyReused
	} else if err != nil {
		return nil, err
	}
	accepted := newRun(a.client, session, sent, a.agent, a.schema != nil)
	accepted.detached = a.keyed()
	return accepted, nil
}
