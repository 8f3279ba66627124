package event

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"parley.dev/parley/internal/clip"
)

// ForgeVerifier takes the secret of a repository's webhook. Its error says why that cannot be used, and does not quote it.
func ForgeVerifier(secret []byte) (Verifier, error) {
	secret = bytes.TrimSpace(secret)
	if len(secret) < minSecretBytes {
		return nil, fmt.Errorf("the webhook's secret must have at least %d characters; make one with: openssl rand -hex 32", minSecretBytes)
	}
	return func(header http.Header, body []byte) error {
		signature, _ := hex.DecodeString(strings.TrimPrefix(header.Get("X-Hub-Signature-256"), "sha256=")) // a bad one matches nothing
		signs := func(data []byte) bool {
			mac := hmac.New(sha256.New, secret)
			mac.Write(data)
			return hmac.Equal(signature, mac.Sum(nil))
		}
		// Of a form, GitHub signs the whole and Gitea the JSON within.
		if !signs(body) && !signs(forgeJSON(body)) {
			return errors.New("the signature in X-Hub-Signature-256 is missing or wrong")
		}
		return nil
	}, nil
}

// forgeJSON returns a delivery's JSON. GitHub's default is to send it as the one field of a form.
func forgeJSON(body []byte) []byte {
	if field, isForm := bytes.CutPrefix(body, []byte("payload=")); isForm {
		if decoded, err := url.QueryUnescape(string(field)); err == nil {
			return []byte(decoded)
		}
	}
	return body
}

// forgePayload has what is read of GitHub's and Gitea's payloads, which are nearly alike.
// The header that names the event is not signed, so the payload's shape says what happened.
type forgePayload struct {
	Action     string      `json:"action"`
	Sender     payloadUser `json:"sender"`
	Repository struct {
		FullName string `json:"full_name"`
	} `json:"repository"`
	Issue       *payloadThread `json:"issue"`
	PullRequest *payloadThread `json:"pull_request"`
	Label       payloadLabel   `json:"label"`
	Comment     *struct {
		ID        int64     `json:"id"`
		Body      string    `json:"body"`
		CreatedAt time.Time `json:"created_at"`
	} `json:"comment"`
	Review *struct {
		ID          int64     `json:"id"`
		Body        string    `json:"body"`
		State       string    `json:"state"`
		Commit      string    `json:"commit_id"`
		SubmittedAt time.Time `json:"submitted_at"`
		// Gitea gives only these two.
		Type    string `json:"type"`
		Content string `json:"content"`
	} `json:"review"`
}

type payloadUser struct {
	Login string `json:"login"`
}

type payloadLabel struct {
	Name string `json:"name"`
}

// payloadThread is an issue or a pull request.
type payloadThread struct {
	Number    int64          `json:"number"`
	Title     string         `json:"title"`
	Body      string         `json:"body"`
	URL       string         `json:"html_url"`
	State     string         `json:"state"`
	User      payloadUser    `json:"user"`
	Labels    []payloadLabel `json:"labels"`
	CreatedAt time.Time      `json:"created_at"`
	UpdatedAt time.Time      `json:"updated_at"`
	ClosedAt  time.Time      `json:"closed_at"`
	// PullRequest is set in the issue that stands for a pull request.
	PullRequest *struct{}     `json:"pull_request"`
	Head        payloadBranch `json:"head"`
	Base        payloadBranch `json:"base"`
}

type payloadBranch struct {
	Ref  string `json:"ref"`
	SHA  string `json:"sha"`
	Repo struct {
		ID int64 `json:"id"`
	} `json:"repo"`
}

// forgeAction is what a payload reports.
type forgeAction string

const (
	actionOpened    forgeAction = "Opened"
	actionPushed    forgeAction = "Push"
	actionCommented forgeAction = "Comment"
	actionLabeled   forgeAction = "Label"
	actionReviewed  forgeAction = "Review"
	actionClosed    forgeAction = "Closed"
)

// delivery is a payload with the differences between the forges removed.
type delivery struct {
	json       []byte
	repository string
	action     forgeAction
	// key tells the event from others of its action on the same thread.
	key    string
	at     time.Time
	sender string
	thread *payloadThread
	isPull bool
	// head is nil for an issue, and for a comment whose payload does not describe the pull request.
	head *Head
	// text is what the sender wrote.
	text string
	// labels are those of which one was added. Gitea does not say which, and sends the same for a removal.
	labels      []string
	labelUnsure bool
	// reviewID is zero from Gitea.
	reviewID                  int64
	reviewState, reviewCommit string
}

var giteaReviewStates = map[string]string{
	"pull_request_review_approved": "approved",
	"pull_request_review_rejected": "changes_requested",
	"pull_request_review_comment":  "commented",
}

// parseDelivery returns ErrIgnored for an event that no trigger takes.
func parseDelivery(body []byte) (*delivery, error) {
	if len(body) > MaxBodyBytes {
		return nil, fmt.Errorf("the body has %d bytes, and the limit is %d MiB", len(body), MaxBodyBytes>>20)
	}
	d := &delivery{json: forgeJSON(body)}
	var p forgePayload
	err := json.Unmarshal(d.json, &p)
	if _, syntax := errors.AsType[*json.SyntaxError](err); syntax {
		return nil, fmt.Errorf("the body is not JSON: %w", err)
	}
	// Other kinds of event use the same names for other types, so only one about a thread has to decode.
	d.thread = cmp.Or(p.PullRequest, p.Issue)
	if d.thread == nil || !d.classify(&p) {
		return nil, ErrIgnored
	}
	if err != nil {
		return nil, fmt.Errorf("the body is no payload of GitHub or Gitea: %w", err)
	}
	d.repository, d.sender, d.isPull = p.Repository.FullName, p.Sender.Login, p.PullRequest != nil || d.thread.PullRequest != nil
	if d.thread.Number <= 0 || d.sender == "" || d.at.IsZero() {
		return nil, errors.New("the payload lacks its number, its sender or its time")
	}
	if pull := p.PullRequest; pull != nil {
		// Any reader of a Gitea can push a pull request with AGit. Its head is in this repository, under refs/pull.
		fork := pull.Head.Repo.ID == 0 || pull.Head.Repo.ID != pull.Base.Repo.ID || strings.HasPrefix(pull.Head.Ref, "refs/")
		d.head = &Head{Branch: pull.Head.Ref, Base: pull.Base.Ref, Commit: pull.Head.SHA, Fork: fork}
	}
	return d, nil
}

// classify reports whether the payload has one of the actions, and fills in what goes with that.
func (d *delivery) classify(p *forgePayload) bool {
	thread := d.thread
	d.at = thread.UpdatedAt
	switch {
	case p.Action == "opened":
		d.action, d.at, d.text = actionOpened, thread.CreatedAt, thread.Body
	case p.Action == "closed":
		d.action, d.at = actionClosed, cmp.Or(thread.ClosedAt, thread.UpdatedAt)
		d.key = fmt.Sprint(d.at.Unix())
	case p.Action == "synchronize" || p.Action == "synchronized":
		// A branch can be pushed back to an earlier commit, so the commit alone is no key.
		d.action, d.key = actionPushed, fmt.Sprint(thread.Head.SHA, ":", d.at.Unix())
		return p.PullRequest != nil
	case p.Action == "created" && p.Comment != nil && p.Issue != nil:
		// GitHub's comment on a line has no issue. It is left to its review's event.
		d.action, d.key, d.at, d.text = actionCommented, fmt.Sprint(p.Comment.ID), p.Comment.CreatedAt, p.Comment.Body
	case p.Action == "labeled":
		d.action, d.labels = actionLabeled, []string{p.Label.Name}
		d.key = fmt.Sprint(d.at.Unix(), ":", p.Label.Name)
	case p.Action == "label_updated":
		d.action, d.key, d.labelUnsure = actionLabeled, digest(d.json), true
		for _, label := range thread.Labels {
			d.labels = append(d.labels, label.Name)
		}
	case p.Action == "submitted" && p.Review != nil:
		d.action, d.key, d.at, d.text = actionReviewed, fmt.Sprint(p.Review.ID), cmp.Or(p.Review.SubmittedAt, d.at), p.Review.Body
		d.reviewID, d.reviewState, d.reviewCommit = p.Review.ID, strings.ToLower(p.Review.State), p.Review.Commit
		return p.PullRequest != nil
	case p.Action == "reviewed" && p.Review != nil:
		d.action, d.key, d.text, d.reviewState = actionReviewed, digest(d.json), p.Review.Content, giteaReviewStates[p.Review.Type]
		return p.PullRequest != nil
	default:
		return false
	}
	return true
}

func (d *delivery) summary() string {
	kind := "issue"
	if d.isPull {
		kind = "pull request"
	}
	return clip.Ellipsis(fmt.Sprintf("%s by %s: %s #%d", d.action, d.sender, kind, d.thread.Number), maxSummaryBytes)
}

func (d *delivery) skip(reason, message string) error {
	return &SkipError{Reason: reason, Message: message, Summary: d.summary()}
}
