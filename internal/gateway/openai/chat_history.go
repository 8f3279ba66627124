package openai

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

// A chat or a replayed input has no id, only its history. So a session gets a label after each answer. Its key is a digest of the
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

// leadingReasoning is how a front end may put an answer's reasoning_content, which has the gateway's notices, back into its text.
var leadingReasoning = regexp.MustCompile(`(?s)^\s*(<think>.*?</think>|<details type="reasoning".*?</details>)`)

func comparableText(m message) string {
	if m.role == roleAssistant {
		return strings.TrimSpace(leadingReasoning.ReplaceAllString(m.text, ""))
	}
	return strings.TrimSpace(m.text)
}

// historyLabel ignores blank messages and the white space around the others, which front ends trim.
func (a *turnRequest) historyLabel(key exchange.DigestKey, history []message) string {
	parts := []string{a.scope, a.user, a.chat, a.agent}
	if a.origin != originChat {
		parts = append(parts, a.origin)
	}
	for _, m := range withoutBlanks(withoutToolUse(history)) {
		if m.perRequest {
			continue
		}
		parts = append(parts, m.role, comparableText(m))
		if m.reference {
			parts = append(parts, "reference", m.id)
		}
		// No role has this name, so a file cannot pass for a message.
		for _, f := range m.files {
			parts = append(parts, "file", f.Digest+f.Name)
		}
	}
	return historyLabelPrefix + key.Digest(parts...)
}

// seal ties a label to one session. Without it, a member of one of the caller's sessions could copy to it the label of another,
// and so be sent that chat's next message.
func seal(key exchange.DigestKey, label string, session *v1alpha1.AgentSession) string {
	if key == nil {
		return ""
	}
	return "." + key.Digest(label, string(session.UID))[:sealDigits]
}

// replay continues the history's session if it has one beyond doubt, and otherwise begins another.
func (a *turnRequest) replay(ctx context.Context) (*run, error) {
	if sent, err := a.continueTurn(ctx, a.messages, ""); !errors.Is(err, errNoSession) {
		return sent, err
	}
	// A session keeps all of its turns, so it cannot take one that is not to be stored.
	if !a.unstored {
		for _, attempt := range []func(context.Context) (*run, error){a.continueByLabel, a.continueByID} {
			if sent, err := attempt(ctx); !errors.Is(err, errNoSession) {
				return sent, err
			}
		}
	}
	messages, err := a.resolve(ctx, a.messages)
	if err != nil {
		return nil, err
	}
	answers := possibleAnswers(a.messages)
	a.hasAnswers = len(answers) > 0
	// A few-shot prompt looks like a chat whose session has expired. That doubt matters only if there may have been files.
	a.restarted = a.hasAnswers && !a.noWorkspace || slices.ContainsFunc(answers, func(m message) bool { return m.sessionName() != "" })
	return a.begin(ctx, messages)
}

// possibleAnswers returns the assistant's messages that a session may have given. It leaves out those that are named as
// examples, and a greeting before the user's first message.
func possibleAnswers(messages []message) (answers []message) {
	asked := false
	for _, m := range withoutBlanks(messages) {
		asked = asked || m.role == roleUser
		if m.role == roleAssistant && (m.sessionName() != "" || asked && !m.example) {
			answers = append(answers, m)
		}
	}
	return answers
}

func (a *turnRequest) continueByLabel(ctx context.Context) (*run, error) {
	past, fresh := split(a.messages)
	ends := []int{len(past)}
	// A front end may have left out an answer that was stopped before its first word.
	if at := len(a.messages) - 1; len(fresh) > 1 && a.messages[at-1].role == roleUser && !a.messages[at].blank() {
		ends = []int{at, len(past)}
	}
	for _, end := range ends {
		if sent, err := a.continueSession(ctx, a.messages[:end], a.messages[end:]); !errors.Is(err, errNoSession) {
			return sent, err
		}
	}
	return nil, errNoSession
}

var errNoSession = errors.New("no session can take this request")

// cannotContinue reports whether a session has refused a history's next message for good.
func cannotContinue(err error) bool {
	return errors.Is(err, errNotLatest) || errors.Is(err, client.ErrClosed) || errors.Is(err, client.ErrNotFound)
}

// continueSession sends the fresh messages to the session whose history is the past ones.
func (a *turnRequest) continueSession(ctx context.Context, past, fresh []message) (*run, error) {
	if len(past) == 0 {
		return nil, errNoSession
	}
	key, err := a.keyForNew(ctx)
	if err != nil {
		return nil, err
	}
	sessions, err := a.sessionsWith(ctx, key, past)
	if err == nil && len(sessions) == 0 && !a.shared && a.origin == originChat {
		// The chat may have begun before the gateway made private sessions.
		key = nil
		sessions, err = a.sessionsWith(ctx, key, past)
	}
	if err != nil {
		return nil, err
	}
	if name := past[len(past)-1].sessionName(); name != "" {
		sessions = slices.DeleteFunc(sessions, func(session v1alpha1.AgentSession) bool { return session.Name != name })
	}
	if a.messages[0].perRequest {
		fresh = slices.Concat(a.messages[:1], fresh)
	}
	for i := range sessions {
		session := &sessions[i]
		if listedTurn(session, a.turnName(key)) == nil && (len(sessions) > 1 || session.Spec.AgentRef.Name != a.agent) {
			continue
		}
		sent, err := a.resumeLabelled(ctx, key, session, past, fresh)
		if !cannotContinue(err) {
			return sent, err
		}
	}
	return nil, errNoSession
}

// resumeLabelled sends the fresh messages to a session that has the label of the past ones.
func (a *turnRequest) resumeLabelled(
	ctx context.Context, key exchange.DigestKey, session *v1alpha1.AgentSession, past, fresh []message,
) (*run, error) {
	label := a.historyLabel(key, past)
	_, turn, _ := strings.Cut(strings.TrimSuffix(session.Labels[label], seal(key, label, session)), ".")
	if !session.Private() && !a.shared {
		if err := a.checkLastQuestion(ctx, session, turn, past); err != nil {
			return nil, err
		}
	}
	return a.resume(ctx, session, turn, fresh)
}

// sessionsWith lists the sessions that have had this history: the caller's private ones, or with no key those with no owner.
// Anyone can copy a label, so it counts only on a session that the gateway could have made for this caller.
func (a *turnRequest) sessionsWith(ctx context.Context, key exchange.DigestKey, history []message) ([]v1alpha1.AgentSession, error) {
	label := a.historyLabel(key, history)
	selector, err := labels.Parse(label)
	if err != nil {
		return nil, err
	}
	labelled, err := a.client.SessionsWith(ctx, selector)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(labelled.Items, func(session v1alpha1.AgentSession) bool {
		if key != nil {
			return session.Spec.Owner != a.name || !strings.HasSuffix(session.Labels[label], seal(key, label, &session))
		}
		madeShared := a.shared && !session.Private() && session.Spec.MemoryScope == ""
		return !madeShared && !a.hasOwnScope(&session, a.user)
	}), nil
}

// checkLastQuestion returns errNotLatest unless a turn ran with a prompt that has the history's last message from the user.
// Anyone can label a session that has no owner, and that alone must not draw a private chat into it.
func (a *turnRequest) checkLastQuestion(ctx context.Context, session *v1alpha1.AgentSession, turn string, history []message) error {
	if listed := session.Status.Turn(turn); listed == nil || listed.StartedAt == nil {
		return errNotLatest
	}
	result, err := a.client.Session(session.Name).Turn(turn).Result(ctx)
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

// hasHistoryLabel reports whether a session was labelled with the history that ends in a turn.
func hasHistoryLabel(session *v1alpha1.AgentSession, turn string) bool {
	for key, value := range session.Labels {
		if strings.HasPrefix(key, historyLabelPrefix) && strings.Contains(value+".", "."+turn+".") {
			return true
		}
	}
	return false
}

// labelSession lets the next request find the session, if that brings this answer back.
func (a *turnRequest) labelSession(ctx context.Context, r *run, answer []byte) {
	if !a.replays || a.unstored {
		return
	}
	ctx, done := exchange.CleanupContext(ctx)
	defer done()
	key, err := a.digestKey(ctx, r.session.Name(), r.private)
	if err != nil {
		return
	}
	label := a.historyLabel(key, append(a.messages, message{role: roleAssistant, text: string(answer)}))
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
		a.markIfOneShot(session, r.result)
	})
}
