package liveapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"

	api "parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/bounds"
	"parley.dev/parley/internal/inbox"
	"parley.dev/parley/internal/protocol/frame"
	"parley.dev/parley/internal/protocol/link"
)

const (
	// These are the limits of the same fields in a spec.
	maxAuthorCharacters = 512
	maxReasonCharacters = 1024
)

func (c *call) postTurn() error {
	posted, err := decodePost[inbox.Posted](c)
	if err != nil {
		return err
	}
	turn, err := inbox.Check(posted.Turn)
	switch err = cmp.Or(err, inbox.CheckTools(posted.CallerTools)); {
	case err != nil:
		return refusal(http.StatusUnprocessableEntity, "%v", err)
	case turn.Name == "":
		return refusal(http.StatusUnprocessableEntity, "a turn needs a name, by which it runs once however often it is posted")
	case turn.Steer && posted.CallerTools != nil:
		return refusal(http.StatusUnprocessableEntity, "a steer has the tools of the turn that it joins, so it takes no callerTools")
	case turn.Cancel || turn.CancelledBy != "":
		return refusal(http.StatusUnprocessableEntity, "a cancel is not posted: add {name: %s, cancel: true} to spec.turns", turn.Name)
	}
	if turn.By, err = c.author(turn.By); err != nil {
		return err
	}
	post := &link.Post{Turn: new(inbox.ForRunner(&turn)), CallerTools: posted.CallerTools}
	if err := c.readPreconditions(post); err != nil {
		return err
	}
	err = c.deliver(post, c.admitTurn)
	if refused, ok := errors.AsType[*apierrors.StatusError](err); ok && refused.ErrStatus.Message == link.ErrNameReused.Error() {
		return conflict(api.ReasonNameReused, "turn %q of session %q: %v. Choose a new name", turn.Name, c.session.Name, link.ErrNameReused)
	}
	return err
}

func (c *call) postDecision() error {
	given, err := decodePost[v1alpha1.Approval](c)
	if err != nil {
		return err
	}
	allow := given.Decision == v1alpha1.DecisionAllow
	switch {
	case given.ID == "" || !allow && given.Decision != v1alpha1.DecisionDeny:
		return refusal(http.StatusUnprocessableEntity, "a decision needs an id, and the decision Allow or Deny")
	case given.ForSession && !allow:
		return refusal(http.StatusUnprocessableEntity, "forSession goes only with the decision Allow")
	case utf8.RuneCountInString(given.Reason) > maxReasonCharacters:
		return refusal(http.StatusUnprocessableEntity, "the reason may have at most %d characters", maxReasonCharacters)
	}
	if given.By, err = c.author(given.By); err != nil {
		return err
	}
	if err := c.guard.authorizeApproval(c.r.Context(), c.caller, c.session); err != nil {
		return err
	}
	decision := &link.Approval{ID: given.ID, Allow: allow, ForSession: given.ForSession, By: given.By, Reason: given.Reason}
	return c.deliver(&link.Post{Decision: decision}, nil)
}

// postResults takes the rights of sending a turn, because a result adds to the conversation as a prompt does.
func (c *call) postResults() error {
	posted, err := decodePost[api.CallerResults](c)
	if err != nil {
		return err
	}
	if err := inbox.CheckResults(&posted); err != nil {
		return refusal(http.StatusUnprocessableEntity, "%v", err)
	}
	by, err := c.author("")
	if err != nil {
		return err
	}
	err = c.deliver(&link.Post{Results: &link.Results{CallerResults: posted, By: by}}, c.admitTurn)
	if refused, ok := errors.AsType[*apierrors.StatusError](err); ok {
		switch message := refused.ErrStatus.Message; {
		case strings.HasPrefix(message, link.ErrCallEnded.Error()):
			return conflict(api.ReasonCallEnded, "%s", message)
		case strings.HasPrefix(message, link.ErrCallAnswered.Error()):
			return conflict(api.ReasonCallAnswered, "%s", message)
		}
	}
	return err
}

// decodePost refuses a field that it does not know, and text that decoding would change.
func decodePost[T inbox.Posted | v1alpha1.Approval | api.CallerResults](c *call) (posted T, err error) {
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, api.MaxPostBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return posted, refusal(http.StatusRequestEntityTooLarge, "a post may have at most %d MiB", api.MaxPostBytes>>20)
	}
	if err := cmp.Or(err, bounds.CheckJSONText(body)); err != nil {
		return posted, refusal(http.StatusBadRequest, "the body %v", err)
	}
	if frame.TooDeep(body) {
		return posted, refusal(http.StatusBadRequest, "the body nests too deeply")
	}
	faults, err := strictjson.UnmarshalStrict(body, &posted)
	if err := errors.Join(append(faults, err)...); err != nil {
		return posted, refusal(http.StatusBadRequest, "the body cannot be used: %.500s", err.Error())
	}
	return posted, nil
}

// author returns the caller's name, which a post need not give. Whoever acts for the session's trigger may give the trigger's.
func (c *call) author(given string) (string, error) {
	if trigger := c.session.Spec.Trigger; trigger != nil && given == v1alpha1.TriggerAuthor(trigger.Name) {
		if acts, err := c.guard.actsFor(c.r.Context(), c.caller, c.session); acts || err != nil {
			return given, err
		}
	}
	name := c.caller.GetName()
	if given != "" && given != name {
		return "", refusal(http.StatusForbidden, `"by" must be your own user name, %q`, name)
	}
	if utf8.RuneCountInString(name) > maxAuthorCharacters {
		return "", refusal(http.StatusUnprocessableEntity, "an author's user name may have at most %d characters", maxAuthorCharacters)
	}
	return name, nil
}

// readPreconditions checks those that are about the resource, and leaves the runner the one about its journal.
func (c *call) readPreconditions(post *link.Post) error {
	query := c.r.URL.Query()
	generation, badGeneration := number("ifGeneration", query.Get("ifGeneration"), c.session.Generation, 1, math.MaxInt64)
	count, badCount := number("ifTurnCount", query.Get("ifTurnCount"), -1, 0, math.MaxInt64)
	switch uid := query.Get("ifUID"); {
	case badGeneration != nil || badCount != nil:
		return cmp.Or(badGeneration, badCount)
	case uid != "" && uid != string(c.session.UID):
		return refusal(http.StatusNotFound, "session %q was deleted", c.session.Name)
	case generation != c.session.Generation:
		return refusal(http.StatusPreconditionFailed, "%v", link.ErrPrecondition)
	case count >= 0:
		post.IfTurnCount = &count
	}
	return nil
}

func (c *call) admitTurn() error {
	switch session := c.session; {
	case session.Spec.Closed || session.Status.Phase == v1alpha1.SessionClosed:
		return conflict(api.ReasonClosed, "session %q is closed, and takes no more turns", session.Name)
	case session.Spec.Suspend:
		return conflict(api.ReasonSuspended, "session %q is suspended: resume it first", session.Name)
	}
	return c.requireScope()
}

func conflict(reason metav1.StatusReason, format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusConflict, Reason: reason, Message: fmt.Sprintf(format, args...),
	}}
}

// deliver hands a post to the runner, for as long as the session admits it, and wakes a session that has no pod.
//
// It answers only when status has followed the journal that far. From then on the manager knows of the work, and keeps a
// pod for it, and no condition can be true for a time before it. Until then the caller holds the post, and resends it.
func (c *call) deliver(post *link.Post, admit func() error) error {
	c.posting = true
	post.SessionUID, post.Generation = string(c.session.UID), c.session.Generation
	body, err := json.Marshal(post)
	if err != nil {
		return err
	}
	req := runnerRequest{method: http.MethodPost, route: "post", body: body, admit: admit}
	deadline := time.Now().Add(c.timeout)
	response, err := c.ask(req)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var receipt api.Receipt
	if err := json.NewDecoder(response.Body).Decode(&receipt); err != nil {
		return refusal(http.StatusServiceUnavailable, "the runner's answer was cut off, so post it again: %v", err)
	}
	for c.session.Status.JournalSequence < receipt.Seq {
		if time.Now().After(deadline) {
			return refusal(http.StatusServiceUnavailable,
				"session %q has the post, but no manager has updated its status: post it again", c.session.Name)
		}
		if err := c.pause(time.Second); err != nil {
			return err
		}
	}
	write(c.w, http.StatusOK, &receipt)
	return nil
}
