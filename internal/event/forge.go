package event

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/forge/marker"
	"parley.dev/parley/internal/forge/repourl"
)

// The reasons of a SkipError for a forge's event.
const (
	ReasonOtherRepository = "OtherRepository"
	ReasonTooOld          = "TooOld"
	ReasonIgnoredUser     = "IgnoredUser"
	ReasonNotAllowed      = "NotAllowed"
	ReasonFork            = "Fork"
	ReasonEmptyReview     = "EmptyReview"
	ReasonAgentCommit     = "AgentCommit"
)

const (
	// maxForgeAge is how long runs are remembered. An older event could be a replay of one that has run.
	maxForgeAge = 7 * 24 * time.Hour
	// pushSettle is how long a push waits for the next.
	pushSettle = 10 * time.Second
	// labelSlack is how long before its event's time Gitea may have recorded a label.
	labelSlack = 2 * time.Second
)

// ErrIgnored is for a delivery that is of no concern to the trigger, such as a ping.
var ErrIgnored = errors.New("the trigger does not take events of this kind")

// ForgeEvent is the variable event in a forge trigger's prompt. What matters most comes first, because a long one is cut.
type ForgeEvent struct {
	// Kind is one of spec.forge.events.
	Kind        string `json:"kind"`
	Repository  string `json:"repository"`
	Number      int64  `json:"number"`
	PullRequest bool   `json:"pullRequest"`
	URL         string `json:"url"`
	Title       string `json:"title"`
	Sender      string `json:"sender"`
	Branch      string `json:"branch,omitempty"`
	BaseBranch  string `json:"baseBranch,omitempty"`
	Commit      string `json:"commit,omitempty"`
	Fork        bool   `json:"fork,omitempty"`
	Label       string `json:"label,omitempty"`
	ReviewState string `json:"reviewState,omitempty"`
	// Text is what the sender wrote, and Description the opening text of the issue or the pull request.
	Text        string        `json:"text,omitempty"`
	Comments    []LineComment `json:"comments,omitempty"`
	Description string        `json:"description,omitempty"`
}

// LineComment is a review's comment on a place in the code.
type LineComment struct {
	Path string `json:"path"`
	Line int64  `json:"line,omitempty"`
	Text string `json:"text"`
	// Diff is the end of the diff's hunk, up to the line.
	Diff string `json:"diff,omitempty"`
}

// Forge is a compiled trigger that has a forge. It is safe for concurrent use.
type Forge struct {
	spec    *v1alpha1.TriggerForge
	address repourl.Address
	prompt  *TypedTemplate[ForgeEvent]
}

// CompileForge checks and compiles a spec that has a forge. Its error names the field.
func CompileForge(spec *v1alpha1.AgentTriggerSpec) (*Forge, error) {
	address, err := repourl.Parse(spec.Forge.URL)
	if err != nil {
		return nil, fmt.Errorf("spec.forge.url: %w", err)
	}
	prompt, err := CompileTypedTemplate[ForgeEvent](spec.Prompt)
	if err != nil {
		return nil, err
	}
	return &Forge{spec: spec.Forge.DeepCopy(), address: address, prompt: prompt}, nil
}

// Work returns what an authenticated delivery asks for, ErrIgnored or a *SkipError. Any other error may quote the event.
// With an error of the lookup's, the work still has its ID and its Summary, so that it can be stored and tried again.
func (f *Forge) Work(ctx context.Context, lookup Lookup, now time.Time, body []byte) (Work, error) {
	d, err := parseDelivery(body)
	switch {
	case err != nil:
		return Work{}, err
	case !f.address.Is(d.repository):
		return Work{}, d.skip(ReasonOtherRepository, "the event is of another repository than spec.forge.url")
	case d.action != actionClosed && !f.mayTake(d):
		return Work{}, ErrIgnored
	case now.Sub(d.at) > maxForgeAge:
		return Work{}, d.skip(ReasonTooOld, "the event is more than 7 days old, so it may have run already")
	}
	subject := f.subject(d.thread.Number)
	known := Work{ID: shortKey(fmt.Sprintf("forge:%s:%s:%s", subject, d.action, d.key)), Summary: d.summary()}
	work := known
	work.Subject, work.Thread = subject, &Thread{Number: d.thread.Number, PullRequest: d.isPull}
	if d.action == actionClosed {
		// The forge has decided who may close, and that may well be a bot.
		work.Close = true
		return work, nil
	}
	event, err := f.judge(ctx, lookup, d)
	if err != nil {
		return known, err
	}
	if d.isPull {
		if work.Revision, err = chooseRevision(ctx, lookup, now, d, event); err != nil {
			return known, err
		}
	}
	switch {
	case d.action == actionPushed:
		work.Burst, work.Settle = "push:"+subject, pushSettle
	case d.labelUnsure:
		// A change to another label within the slack finds the same addition.
		work.Burst, work.Settle = "label:"+subject+":"+event.Label, 2*labelSlack
	}
	work.ContinueOnly = d.action == actionReviewed && !event.asked
	work.Prompt, err = f.prompt.Render(event.ForgeEvent, d.json)
	return work, err
}

func (f *Forge) subject(number int64) string {
	return fmt.Sprintf("%s#%d", strings.ToLower(f.address.FullName()), number)
}

// IsOwn reports whether work is about a thread of this repository. A trigger can be given another while its runs wait.
func (f *Forge) IsOwn(work Work) bool {
	return work.Thread != nil && work.Subject == f.subject(work.Thread.Number)
}

func (f *Forge) takes(kind v1alpha1.ForgeEvent) bool { return slices.Contains(f.spec.Events, kind) }

// kindOf returns the kind as which the trigger takes an event whether or not it mentions the bot, or "".
func (f *Forge) kindOf(d *delivery) v1alpha1.ForgeEvent {
	kind := map[forgeAction]v1alpha1.ForgeEvent{
		actionOpened: v1alpha1.ForgePullRequestOpened, actionPushed: v1alpha1.ForgePullRequestPushed,
		actionLabeled: v1alpha1.ForgeLabel, actionReviewed: v1alpha1.ForgeReview,
	}[d.action]
	if !f.takes(kind) || (d.action == actionOpened && !d.isPull) || (d.action == actionLabeled && f.wantedLabel(d.labels) == "") {
		return ""
	}
	return kind
}

func (f *Forge) wantedLabel(labels []string) string {
	for _, label := range labels {
		if containsFold(f.spec.Labels, label) {
			return label
		}
	}
	return ""
}

// mayTake rules out most events without a call to the forge.
func (f *Forge) mayTake(d *delivery) bool {
	if key, _ := marker.Split(d.text); key != "" && d.action != actionOpened {
		return false
	}
	return f.kindOf(d) != "" || (f.takes(v1alpha1.ForgeMention) && (d.action == actionReviewed || len(namesIn(d.text)) > 0))
}

// judged is an event that is to run.
type judged struct {
	ForgeEvent
	// asked says that the sender called on the bot, by its name or with a label.
	asked bool
}

func (f *Forge) judge(ctx context.Context, lookup Lookup, d *delivery) (*judged, error) {
	bot, err := lookup.Bot(ctx)
	if err != nil {
		return nil, err
	}
	event, err := f.describe(ctx, lookup, d)
	if err != nil {
		return nil, err
	}
	texts := []string{d.text}
	for _, comment := range event.Comments {
		texts = append(texts, comment.Text)
	}
	if event.Kind == "" && !names(bot, texts...) {
		return nil, ErrIgnored
	}
	// The sender is checked first, so that a stranger's Markdown is never parsed.
	if err := f.checkSender(ctx, lookup, d, bot); err != nil {
		return nil, err
	}
	asked := event.Label != "" || mentions(bot, texts...)
	switch {
	case event.Kind == "" && !asked:
		return nil, ErrIgnored
	case d.action == actionReviewed && strings.TrimSpace(strings.Join(texts, "")) == "":
		return nil, d.skip(ReasonEmptyReview, "the review has no text and no comments")
	}
	event.Kind = cmp.Or(event.Kind, string(v1alpha1.ForgeMention))
	return &judged{ForgeEvent: event, asked: asked}, nil
}

// describe completes the payload. The Kind is empty if only a mention can make the event run.
func (f *Forge) describe(ctx context.Context, lookup Lookup, d *delivery) (ForgeEvent, error) {
	event := ForgeEvent{
		Kind: string(f.kindOf(d)), Repository: d.repository, Number: d.thread.Number, PullRequest: d.isPull, URL: d.thread.URL,
		Title: d.thread.Title, Sender: d.sender, ReviewState: d.reviewState, Text: d.text, Label: f.wantedLabel(d.labels),
	}
	_, event.Description = marker.Split(d.thread.Body)
	switch {
	case d.labelUnsure:
		added, err := lookup.LabelsAdded(ctx, d.thread.Number, d.sender, d.at.Add(-labelSlack), d.at)
		if err != nil {
			return event, err
		}
		stillThere := slices.DeleteFunc(added, func(label string) bool { return !containsFold(d.labels, label) })
		event.Label = f.wantedLabel(stillThere)
		if event.Label == "" {
			return event, ErrIgnored
		}
	case d.action == actionReviewed:
		review := ReviewRef{Number: d.thread.Number, ID: d.reviewID, Author: d.sender, Body: d.text, At: d.at}
		comments, commit, err := lookup.Review(ctx, review)
		event.Comments, event.Commit = comments, cmp.Or(d.reviewCommit, commit)
		return event, err
	}
	return event, nil
}

func (f *Forge) checkSender(ctx context.Context, lookup Lookup, d *delivery, bot string) error {
	opener, _ := marker.Split(d.thread.Body)
	switch {
	case strings.EqualFold(d.sender, bot):
		return d.skip(ReasonIgnoredUser, "the sender is the bot itself")
	case containsFold(f.spec.IgnoreUsers, d.sender):
		return d.skip(ReasonIgnoredUser, "the sender is in spec.forge.ignoreUsers")
	case opener != "" && strings.EqualFold(d.sender, d.thread.User.Login):
		return d.skip(ReasonIgnoredUser, "the sender is the account with which an agent opened this pull request")
	case containsFold(f.spec.AllowUsers, d.sender):
		return nil
	}
	can, err := lookup.CanWrite(ctx, d.sender)
	if err == nil && !can {
		return d.skip(ReasonNotAllowed, "the sender has no write access, and is not in spec.forge.allowUsers")
	}
	return err
}
