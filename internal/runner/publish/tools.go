package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"parley.dev/parley/internal/forge"
	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/tools/tool"
)

const (
	// maxBodyBytes leaves room for the marker, so that the forge's package never has to cut a text.
	maxBodyBytes   = 60_000
	maxBranchBytes = 255
)

var pullRequestSpec = conversation.ToolSpec{
	Name: catalog.ToolOpenPullRequest,
	Description: "Open a pull request from a branch that you have pushed to origin. If you have opened one for that branch and it is " +
		"still open, this replaces its title and description instead. To add commits to a pull request, only push them.",
	Schema: json.RawMessage(`{"type":"object","required":["head","title","body"],"properties":{` +
		`"head":{"type":"string","description":"The name of the pushed branch."},` +
		`"base":{"type":"string","description":"The branch to merge into. Leave it out for the default branch."},` +
		`"title":{"type":"string"},` +
		`"body":{"type":"string","description":"The description, in Markdown."}}}`),
}

var commentSpec = conversation.ToolSpec{
	Name:        catalog.ToolPostComment,
	Description: "Post a comment on a pull request or an issue of this repository.",
	Schema: json.RawMessage(`{"type":"object","required":["number","body"],"properties":{` +
		`"number":{"type":"integer","minimum":1,"maximum":2147483647,"description":"The number of the pull request or the issue."},` +
		`"body":{"type":"string","description":"The comment, in Markdown."}}}`),
}

type pullRequestCall struct {
	Head  string `json:"head"`
	Base  string `json:"base"`
	Title string `json:"title"`
	Body  string `json:"body"`
}

type commentCall struct {
	Number int64  `json:"number"`
	Body   string `json:"body"`
}

// Tools returns none for a repository without a forge. They act outside the pod, so they are held to the rules of the shell.
// Only the agent that has the whole task in view may publish.
func (p *Publisher) Tools() (tools tool.Set) {
	if !p.hasForge() {
		return nil
	}
	if p.Config.Push {
		tools = append(tools, define(pullRequestSpec, p.openPullRequest))
	}
	return append(tools, define(commentSpec, p.postComment))
}

func define[Call any](spec conversation.ToolSpec, answer func(context.Context, string, Call) tool.Result) *tool.Tool {
	return tool.Journaled(spec, tool.ClassExecute, func(ctx context.Context, callID string, args json.RawMessage) tool.Result {
		var call Call
		if err := json.Unmarshal(args, &call); err != nil {
			return tool.Failure("bad arguments for %s: %v", spec.Name, err)
		}
		return answer(ctx, callID, call)
	}).NotForChildren()
}

func (p *Publisher) openPullRequest(ctx context.Context, callID string, call pullRequestCall) tool.Result {
	fault := cmp.Or(blank("head", call.Head), blank("title", call.Title), tooLong("head", call.Head, maxBranchBytes),
		tooLong("base", call.Base, maxBranchBytes), tooLong("title", call.Title, forge.MaxTitleBytes), tooLong("body", call.Body, maxBodyBytes))
	if fault != "" {
		return tool.Failure("%s", fault)
	}
	intent := journal.PublishStarted{CallID: callID, Head: strings.TrimPrefix(call.Head, "refs/heads/"), Key: digest(callID)}
	return p.publish(ctx, intent, func() (journal.PublishSettled, error) { return p.writePullRequest(ctx, intent.Key, call) })
}

func (p *Publisher) writePullRequest(ctx context.Context, key string, call pullRequestCall) (journal.PublishSettled, error) {
	proposal, err := p.Git.Propose(ctx, call.Head, call.Base)
	if err != nil {
		return failure("%v.", err), nil
	}
	bot, err := p.Git.Forge().Bot(ctx)
	if err != nil {
		return p.refused(err), nil
	}
	open, err := p.Git.Forge().FindPullRequest(ctx, proposal.Head)
	if err != nil {
		return p.refused(err), nil
	}
	pull := forge.PullRequest{Head: proposal.Head, Base: proposal.Base, Title: call.Title, Body: call.Body}
	if open == nil {
		pull.Key = pullKey{opener: p.session(), call: key}.String()
		created, err := p.Git.Forge().CreatePullRequest(ctx, pull)
		return p.wrotePull(&created, "Opened pull request #%d, from commit "+proposal.Commit), err
	}

	// The token may be a person's, so the author alone does not show that an agent wrote the text.
	known, marked := parsePullKey(open.Key)
	switch {
	case !marked || !strings.EqualFold(open.Author, bot):
		return failure("pull request #%d is open for that branch, and is not yours to edit. What you push to the branch is in it. "+
			"To say something about it, use %s.", open.Number, catalog.ToolPostComment), nil
	case call.Base != "" && proposal.Base != open.Base:
		return failure("pull request #%d is open for that branch, with another base, which cannot be changed. "+
			"Leave base out to update it, or push to another branch.", open.Number), nil
	}
	pull.Number, pull.Key = open.Number, pullKey{opener: known.opener, call: key}.String()
	edited, err := p.Git.Forge().EditPullRequest(ctx, pull)
	return p.wrotePull(&edited, "Updated pull request #%d, which is at commit "+proposal.Commit), err
}

func (p *Publisher) postComment(ctx context.Context, callID string, call commentCall) tool.Result {
	if fault := cmp.Or(blank("body", call.Body), tooLong("body", call.Body, maxBodyBytes)); fault != "" {
		return tool.Failure("%s", fault)
	}
	// A request can take effect after it was given up. With this key, a repeat of the call then finds the comment.
	key := digest(p.session(), p.turnOf(callID), fmt.Sprint(call.Number), call.Body)
	return p.publish(ctx, journal.PublishStarted{CallID: callID, Number: call.Number, Key: key}, func() (journal.PublishSettled, error) {
		url, err := p.Git.Forge().PutComment(ctx, call.Number, key, call.Body)
		if forge.IsNotFound(err) {
			return failure("the repository has no issue or pull request #%d that the token may see.", call.Number), nil
		}
		return commented(call.Number, url), err
	})
}

func blank(name, value string) string {
	if strings.TrimSpace(value) == "" {
		return name + " is empty."
	}
	return ""
}

func tooLong(name, value string, limit int) string {
	if len(value) > limit {
		return fmt.Sprintf("%s has %d bytes in %d characters, and may have %d bytes. Shorten it.",
			name, len(value), utf8.RuneCountInString(value), limit)
	}
	return ""
}
