// Package publish has the tools that write to a repository's forge, and sees that each write happens once.
//
// The intent is committed before a write, and names a key that goes into the text's hidden marker. If the reply is lost, the
// forge is searched for that key. Nothing is written again.
package publish

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/forge"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/git"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/tools/tool"
)

const maxURLBytes = 2048

// Publisher serves one binding. Config and Git are nil for an agent that has no repository.
type Publisher struct {
	Journal *journal.Journal
	Config  *link.Git
	Git     *git.Proxy

	// mu makes the writes one at a time, so that each sees the last.
	mu sync.Mutex
}

func (p *Publisher) hasForge() bool { return p.Config != nil && p.Config.Forge != nil }

// publish commits the intent, writes, and commits the outcome. write returns an error only of the write itself.
func (p *Publisher) publish(ctx context.Context, intent journal.PublishStarted, write func() (journal.PublishSettled, error)) tool.Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	turn := p.turnOf(intent.CallID)
	if turn == "" {
		return tool.Failure("this tool takes only the model's own calls.")
	}
	if result, repeats := p.checkEarlier(ctx, &intent); repeats {
		return result
	}
	intent.Repository = p.Config.URL
	if err := p.Journal.Append(journal.For(turn, &intent)...); err != nil {
		return tool.Failure("nothing was sent: %v.", err)
	}
	outcome, err := write()
	if err != nil {
		if outcome, err = p.afterFailure(ctx, intent.CallID, err); err != nil {
			return p.unknown(err)
		}
	}
	outcome.CallID = intent.CallID
	// If this fails, so does the record of the result, and the turn that resumes asks the forge.
	_ = p.Journal.Append(journal.For("", &outcome)...)
	return resultOf(&outcome)
}

// checkEarlier settles any interrupted write to the same place. It stops a call that would, or might, repeat one.
func (p *Publisher) checkEarlier(ctx context.Context, intent *journal.PublishStarted) (_ tool.Result, repeats bool) {
	earlier := p.publications(func(_ *journal.State, other *journal.Publication) bool {
		return other.Outcome == nil && p.Config.Is(other.Repository) && other.Head == intent.Head && other.Number == intent.Number
	})
	for i := range earlier {
		outcome, err := p.lookUp(ctx, &earlier[i])
		if err == nil {
			err = p.Journal.Append(journal.For("", &outcome)...)
		}
		if err != nil {
			return tool.Failure("nothing was sent, because the outcome of an earlier call is still not known: %s.", p.Git.Describe(err)), true
		}
		if !outcome.Failed {
			return tool.Failure("nothing was sent, because an earlier call took effect after all. %s\nCall again if this one adds to that.",
				outcome.Output), true
		}
	}
	return tool.Result{}, false
}

// afterFailure returns an error if the write may yet prove to have taken effect.
func (p *Publisher) afterFailure(ctx context.Context, callID string, cause error) (journal.PublishSettled, error) {
	if reply, ok := errors.AsType[*forge.Error](cause); ok && reply.Status/100 == 4 {
		return p.refused(cause), nil
	}
	own := p.publications(func(_ *journal.State, other *journal.Publication) bool { return other.CallID == callID })
	if outcome, err := p.lookUp(ctx, &own[0]); err == nil && !outcome.Failed {
		return outcome, nil
	}
	// A forge may go on with a request that has timed out.
	return journal.PublishSettled{}, cause
}

func (p *Publisher) publications(wanted func(*journal.State, *journal.Publication) bool) (found []journal.Publication) {
	p.Journal.View(func(state *journal.State) {
		found = slices.DeleteFunc(slices.Clone(state.Publishing.Recent), func(other journal.Publication) bool { return !wanted(state, &other) })
	})
	return found
}

// turnOf returns the turn in which a call is running, or "".
func (p *Publisher) turnOf(callID string) (name string) {
	p.Journal.View(func(state *journal.State) {
		for _, turn := range state.Queue {
			if slices.Contains(turn.Running, callID) {
				name = turn.Name
			}
		}
	})
	return name
}

// session identifies the session in a marker, which anyone may read.
func (p *Publisher) session() (id string) {
	p.Journal.View(func(state *journal.State) { id = digest(state.SessionUID) })
	return id
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:12])
}

// pullKey is the key of a pull request's marker: the session that opened it, and the call that wrote it last.
type pullKey struct{ opener, call string }

func (k pullKey) String() string { return k.opener + "." + k.call }

func parsePullKey(key string) (pullKey, bool) {
	opener, call, ok := strings.Cut(key, ".")
	return pullKey{opener, call}, ok
}

// wrotePull is the outcome of a write to a pull request. The format takes its number.
func (p *Publisher) wrotePull(pull *forge.PullRequest, format string) journal.PublishSettled {
	outcome := journal.PublishSettled{Output: fmt.Sprintf(format, pull.Number) + ": " + shown(pull.URL)}
	if !pull.Open {
		outcome.Output += "\nIt has been merged or closed since. Do not open it again."
	}
	key, _ := parsePullKey(pull.Key)
	own := key.opener == p.session() && pull.Number > 0 && pull.Number < 1<<53
	p.Journal.View(func(state *journal.State) {
		if own && state.Checkout != nil && p.Config.Is(state.Checkout.Repository) {
			outcome.Opened = pull.Number
		}
	})
	return outcome
}

func commented(number int64, url string) journal.PublishSettled {
	return journal.PublishSettled{Output: fmt.Sprintf("Commented on #%d: %s", number, shown(url))}
}

func shown(url string) string { return strings.ToValidUTF8(clip.Ellipsis(url, maxURLBytes), "?") }

func failure(format string, args ...any) journal.PublishSettled {
	return journal.PublishSettled{Output: tool.Failure(format, args...).Output, Failed: true}
}

func (p *Publisher) refused(err error) journal.PublishSettled {
	advice := "If other arguments cannot help, tell the user."
	if forge.IsRetryable(err) {
		advice = "You may try again in a while."
	}
	return failure("%s. Nothing was changed. %s", p.Git.Describe(err), advice)
}

func (p *Publisher) unknown(err error) tool.Result {
	return tool.Failure("the outcome is unknown: %s. It is safe to repeat the call with the same arguments.", p.Git.Describe(err))
}

func resultOf(outcome *journal.PublishSettled) tool.Result {
	return tool.Result{Output: outcome.Output, IsError: outcome.Failed}
}
