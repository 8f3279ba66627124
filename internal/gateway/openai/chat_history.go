package openai

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

// A chat has no id, only its history. So a session gets a label after each answer. Its key is a digest of the
// history so far, and its value is NUMBER.TURN. Old labels stay, to show that two chats have had the same
// history even after one of them has continued. In a private session the digest is keyed with the caller's secret,
// and the value is NUMBER.TURN.SEAL.
const (
	historyLabelPrefix = "chat.parley.dev/"
	// keptHistoryLabels is how many are kept of a session's first turns, where chats are most alike, and of its last.
	keptHistoryLabels = 10
	// sealDigits leaves room in a label's 63 characters for the number and the longest name of a chat's turn.
	sealDigits = 16
)

// historyLabel ignores blank messages and the white space around the others, which front ends trim.
func (req *chatRequest) historyLabel(key exchange.DigestKey, history []message) string {
	parts := []string{req.scope, req.user, req.chat, req.agent}
	for _, m := range withoutBlanks(withoutToolUse(history)) {
		parts = append(parts, m.role, strings.TrimSpace(m.text))
		// No role has this name, so a file cannot pass for a message.
		for _, f := range m.files {
			parts = append(parts, "file", f.Digest+f.Name)
		}
	}
	return historyLabelPrefix + digest(key, parts...)
}

// seal ties a label to one session. Without it, a member of one of the caller's sessions could copy to it the label of another,
// and so be sent that chat's next message.
func seal(key exchange.DigestKey, label string, session *v1alpha1.AgentSession) string {
	if key == nil {
		return ""
	}
	return "." + digest(key, label, string(session.UID))[:sealDigits]
}

// start continues the chat's session if it has one beyond doubt, and otherwise begins another.
func (req *chatRequest) start(ctx context.Context) (*run, error) {
	if sent, err := req.continueTurn(ctx, req.messages, ""); !errors.Is(err, errNoSession) {
		return sent, err
	}
	past, fresh := split(req.messages)
	ends := []int{len(past)}
	// A front end may have left out an answer that was stopped before its first word.
	if at := len(req.messages) - 1; len(fresh) > 1 && req.messages[at-1].role == roleUser && !req.messages[at].blank() {
		ends = []int{at, len(past)}
	}
	for _, end := range ends {
		if sent, err := req.continueSession(ctx, req.messages[:end], req.messages[end:]); !errors.Is(err, errNoSession) {
			return sent, err
		}
	}
	return req.begin(ctx, req.messages)
}

var errNoSession = errors.New("no session can take this request")

// continueSession sends the fresh messages to the session whose history is the past ones.
func (req *chatRequest) continueSession(ctx context.Context, past, fresh []message) (*run, error) {
	if len(past) == 0 {
		return nil, errNoSession
	}
	key, err := req.keyForNew(ctx)
	if err != nil {
		return nil, err
	}
	sessions, err := req.sessionsWith(ctx, key, past)
	if err == nil && len(sessions) == 0 && !req.shared {
		// The chat may have begun before the gateway made private sessions.
		key = nil
		sessions, err = req.sessionsWith(ctx, key, past)
	}
	if err != nil {
		return nil, err
	}
	for i := range sessions {
		session := &sessions[i]
		if listedTurn(session, req.turnName(key)) == nil && (len(sessions) > 1 || session.Spec.AgentRef.Name != req.agent) {
			continue
		}
		sent, err := req.resumeLabelled(ctx, key, session, past, fresh)
		if !slices.ContainsFunc([]error{errNotLatest, client.ErrClosed, client.ErrNotFound}, func(over error) bool {
			return errors.Is(err, over)
		}) {
			return sent, err
		}
	}
	return nil, errNoSession
}

// resumeLabelled sends the fresh messages to a session that has the label of the past ones.
func (req *chatRequest) resumeLabelled(
	ctx context.Context, key exchange.DigestKey, session *v1alpha1.AgentSession, past, fresh []message,
) (*run, error) {
	label := req.historyLabel(key, past)
	_, turn, _ := strings.Cut(strings.TrimSuffix(session.Labels[label], seal(key, label, session)), ".")
	if !session.Private() && !req.shared {
		if err := req.checkLastQuestion(ctx, session, turn, past); err != nil {
			return nil, err
		}
	}
	return req.resume(ctx, session, turn, fresh)
}

// sessionsWith lists the sessions that have had this history: the caller's private ones, or with no key those with no owner.
// Anyone can copy a label, so it counts only on a session that the gateway could have made for this caller.
func (req *chatRequest) sessionsWith(ctx context.Context, key exchange.DigestKey, history []message) ([]v1alpha1.AgentSession, error) {
	label := req.historyLabel(key, history)
	selector, err := labels.Parse(label)
	if err != nil {
		return nil, err
	}
	labelled, err := req.client.SessionsWith(ctx, selector)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(labelled.Items, func(session v1alpha1.AgentSession) bool {
		if key != nil {
			return session.Spec.Owner != req.name || !strings.HasSuffix(session.Labels[label], seal(key, label, &session))
		}
		madeShared := req.shared && !session.Private() && session.Spec.MemoryScope == ""
		return !madeShared && !req.hasOwnScope(&session, req.user)
	}), nil
}

// checkLastQuestion returns errNotLatest unless a turn ran with a prompt that has the history's last message from the user.
// Anyone can label a session that has no owner, and that alone must not draw a private chat into it.
func (req *chatRequest) checkLastQuestion(ctx context.Context, session *v1alpha1.AgentSession, turn string, history []message) error {
	if listed := session.Status.Turn(turn); listed == nil || listed.StartedAt == nil {
		return errNotLatest
	}
	result, err := req.client.Session(session.Name).Turn(turn).Result(ctx)
	if err != nil {
		return err
	}
	for _, m := range slices.Backward(withoutBlanks(history)) {
		if m.role != roleUser {
			continue
		}
		if strings.Contains(result.Prompt, strings.TrimSpace(m.text)) {
			return nil
		}
		break
	}
	return errNotLatest
}

// labelSession lets the chat's next request find the session, if that brings this answer back.
func (req *chatRequest) labelSession(ctx context.Context, r *run, answer []byte) {
	ctx, done := cleanupContext(ctx)
	defer done()
	key, err := req.digestKey(ctx, r.session.Name(), r.private)
	if err != nil {
		return
	}
	label := req.historyLabel(key, append(req.messages, message{role: roleAssistant, text: string(answer)}))
	// Without the label the next request begins another session, which is no reason to hold back this answer.
	_, _ = r.session.Edit(ctx, func(session *v1alpha1.AgentSession) {
		count := session.Status.TurnCount
		maps.DeleteFunc(session.Labels, func(key, value string) bool {
			digits, _, _ := strings.Cut(value, ".")
			number, _ := strconv.ParseInt(digits, 10, 64) // 0 keeps a label that is not in this form
			return strings.HasPrefix(key, historyLabelPrefix) && number > keptHistoryLabels && number <= count-keptHistoryLabels
		})
		value := fmt.Sprintf("%d.%s%s", count, r.turn.Name(), seal(key, label, session))
		session.Labels = labels.Merge(session.Labels, labels.Set{label: value})
	})
}
