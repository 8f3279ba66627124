package plan

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strconv"
	"strings"

	"parley.dev/parley/internal/clip"
)

// Every name fits in 63 characters. A digest has 100 bits, so a sender cannot make one event or subject pass for another.
const (
	stemLength   = 32
	digestLength = 20
)

func digest(key []byte, parts ...string) string {
	hash := hmac.New(sha256.New, key)
	for _, part := range parts {
		_, _ = fmt.Fprintf(hash, "%d:%s", len(part), part) // a hash takes every write
	}
	return strings.ToLower(base32.StdEncoding.EncodeToString(hash.Sum(nil))[:digestLength])
}

func stem(trigger *Trigger) string {
	return strings.TrimRight(clip.Head(strings.ReplaceAll(trigger.Name, ".", "-"), stemLength), "-")
}

// RunName returns the name of an event's run. The API server stores one object of a name, so the event runs once.
func RunName(trigger *Trigger, id string) string {
	return stem(trigger) + "-" + digest(nil, string(trigger.UID), id)
}

// RefusalName returns a name for the record of an event that was not accepted. It is never that of a run.
func RefusalName(trigger *Trigger, id string) string {
	return stem(trigger) + "-skip-" + digest(nil, string(trigger.UID), id)
}

// turnName includes the time of arrival. An event that comes again after the window is a new run, and must not be given
// the answer of the old one.
func turnName(run *Run) string {
	return "run-" + digest(nil, string(run.Spec.Trigger.UID), run.Name, strconv.FormatInt(receivedAt(run).UnixMicro(), 10))
}

// singleSessionName is for work with no subject.
func singleSessionName(trigger *Trigger, run *Run) string { return stem(trigger) + "-" + turnName(run) }

func isSingle(trigger *Trigger, session *Session) bool {
	return strings.HasPrefix(session.Name, stem(trigger)+"-run-")
}

// subjectSessionName is the name of a subject's first session. Those that follow a closed one add -2, -3 and so on.
func subjectSessionName(trigger *Trigger, subject string, key []byte) string {
	owner := trigger.Spec.Session.Owner
	if owner == "" {
		key = nil
	}
	return stem(trigger) + "-" + digest(key, "session", string(trigger.UID), owner, subject)
}
