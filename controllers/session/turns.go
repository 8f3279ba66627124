package session

import (
	"encoding/json"
	"slices"
	"time"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/inbox"
	"parley.dev/parley/internal/protocol/link"
)

const (
	nameReusedMessage = "This name was already used for another prompt, output schema or attachment, so nothing ran. " +
		"Send the prompt under a new name."
	closedMessage   = "The session is closed, so nothing ran now. If a turn of this name ran long ago, the live API has its result."
	maxMessageBytes = 8192
	fileEntryBytes  = len(`{"path":"","change":"Modified"},`)
	// maxStatusBytes bounds status as JSON, so that it never takes the room that the inbox may need.
	maxStatusBytes = 192 << 10
	// maxSessionBytes is the 1.5 MiB that etcd stores by default, less room for managedFields and for cancels.
	maxSessionBytes = v1alpha1.MaxStoredInboxBytes + maxStatusBytes
)

// tidyTurns makes status.turns fit the spec as it is now, which a session with no pod must do by
// itself. It drops the oldest entries that have left the spec, and the stand-ins for reused names.
func tidyTurns(session *v1alpha1.AgentSession) {
	status := &session.Status
	inSpec := map[string]*v1alpha1.Turn{}
	for i, turn := range session.Spec.Turns {
		inSpec[turn.Name] = &session.Spec.Turns[i]
	}
	var kept []v1alpha1.TurnStatus
	others := 0
	for _, entry := range slices.Backward(status.Turns) {
		turn := inSpec[entry.Name]
		if standIn(&entry) && (turn == nil || !reused(turn, &entry)) {
			continue
		}
		if turn == nil && entry.Phase.Finished() {
			others++
			if others > link.RecentTurns {
				continue
			}
		}
		kept = append(kept, entry)
	}
	slices.Reverse(kept)
	status.Turns = kept
}

func reused(turn *v1alpha1.Turn, entry *v1alpha1.TurnStatus) bool {
	return turn.Prompt != "" && entry.PromptDigest != "" && inbox.Digest(turn) != entry.PromptDigest
}

// standIn reports whether hideReused wrote the entry. No other finished entry lacks the time.
func standIn(entry *v1alpha1.TurnStatus) bool {
	return entry.StopReason == v1alpha1.StopRejected && entry.FinishedAt == nil
}

// hideReused finds the names that came back with another prompt, and replaces their finished entries,
// so that the old answer cannot pass for the new one.
func hideReused(session *v1alpha1.AgentSession) (names []string) {
	for i, turn := range session.Spec.Turns {
		entry := session.Status.Turn(turn.Name)
		if entry == nil || !reused(&session.Spec.Turns[i], entry) {
			continue
		}
		names = append(names, turn.Name)
		if entry.Phase.Finished() {
			*entry = v1alpha1.TurnStatus{
				Name: turn.Name, PromptDigest: entry.PromptDigest, Phase: v1alpha1.TurnFailed,
				StopReason: v1alpha1.StopRejected, Message: nameReusedMessage,
			}
		}
	}
	return names
}

// closeTurns answers for a closed session, which has no runner: what is unfinished is cancelled, and
// what is new is rejected. It returns how many it cancelled.
func closeTurns(session *v1alpha1.AgentSession, now time.Time) (cancelled int) {
	status := &session.Status
	status.PendingApprovals = nil
	for i := range status.Turns {
		if entry := &status.Turns[i]; !entry.Phase.Finished() {
			entry.Phase, entry.StopReason, entry.Message, entry.FinishedAt =
				v1alpha1.TurnCancelled, v1alpha1.StopCancelled, "The session was closed.", timeOf(now)
			entry.CallerDeadline = nil
			cancelled++
		}
	}
	rejectNewTurns(session, now)
	return cancelled
}

// rejectNewTurns answers the turns that no runner has taken, and that none will.
func rejectNewTurns(session *v1alpha1.AgentSession, now time.Time) {
	status := &session.Status
	for _, turn := range session.Spec.Turns {
		if status.Turn(turn.Name) == nil {
			status.Turns = append(status.Turns, v1alpha1.TurnStatus{
				Name: turn.Name, Phase: v1alpha1.TurnFailed, StopReason: v1alpha1.StopRejected, Message: closedMessage, FinishedAt: timeOf(now),
			})
		}
	}
}

// dropText leaves the outcome of each turn. An entry that the manager wrote itself keeps its message, which no journal has.
func dropText(status *v1alpha1.AgentSessionStatus) {
	for i := range status.Turns {
		entry := &status.Turns[i]
		entry.OutputTruncated = entry.OutputTruncated || entry.Output != "" || entry.StructuredOutput != nil
		entry.FilesTruncated = entry.FilesTruncated || len(entry.Files) > 0
		entry.Output, entry.StructuredOutput, entry.Files = "", nil, nil
		if entry.Message != closedMessage && entry.Message != nameReusedMessage {
			entry.MessageTruncated = entry.MessageTruncated || entry.Message != "" || len(entry.Warnings) > 0
			entry.Message, entry.Warnings = "", nil
		}
	}
}

// fitStatus cuts status's text until the session fits in etcd. JSON can make text six times its size.
func fitStatus(session *v1alpha1.AgentSession) {
	limit := min(maxStatusBytes, maxSessionBytes-jsonSize(&session.Spec)-jsonSize(session.Annotations))
	room := link.MaxTextBytes
	fitText(session, room)
	for room > 0 && jsonSize(&session.Status) > limit {
		room /= 2
		fitText(session, room)
	}
}

func jsonSize[Value any](value Value) int {
	encoded, _ := json.Marshal(value) // it is a part of an API object
	return len(encoded)
}

// fitText keeps all of status's text within a number of bytes. A call that awaits approval is served
// first, then the newest turns. Of a turn, the reason why it failed comes first, and its files last.
func fitText(session *v1alpha1.AgentSession, room int) {
	status := &session.Status
	for _, condition := range status.Conditions {
		room -= len(condition.Message)
	}
	for _, provider := range status.Providers {
		room -= len(provider.LastError)
	}
	take := func(text string, limit int, truncated *bool) string {
		kept := clip.Head(text, min(limit, room))
		room -= len(kept)
		*truncated = *truncated || len(kept) < len(text)
		return kept
	}
	for i := range status.PendingApprovals {
		pending, limit := &status.PendingApprovals[i], link.MaxInputBytes
		if session.Spec.StatusOutput == v1alpha1.StatusOutputOmit {
			limit = 0
		}
		pending.Input = take(pending.Input, limit, &pending.InputTruncated)
	}
	for i := range slices.Backward(status.Turns) {
		entry := &status.Turns[i]
		entry.Message = take(entry.Message, maxMessageBytes, &entry.MessageTruncated)
		var warnings []string
		for _, warning := range entry.Warnings {
			if kept := take(warning, len(warning), &entry.MessageTruncated); kept != "" {
				warnings = append(warnings, kept)
			}
		}
		entry.Warnings = warnings
		if session.Spec.StatusOutput == v1alpha1.StatusOutputOmit {
			entry.Output, entry.StructuredOutput, entry.OutputTruncated = "", nil, false
		}
		if object := entry.StructuredOutput; object != nil && len(object.Raw) > room {
			entry.StructuredOutput, entry.OutputTruncated = nil, true
		} else if object != nil {
			room -= len(object.Raw)
		}
		entry.Output = take(entry.Output, link.MaxOutputBytes, &entry.OutputTruncated)
		for at, file := range entry.Files {
			// An entry's keys count too, or thousands of short paths would fit.
			size := len(file.Path) + fileEntryBytes
			if size > room {
				entry.Files, entry.FilesTruncated = entry.Files[:at], true
				break
			}
			room -= size
		}
	}
}
