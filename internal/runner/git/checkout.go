package git

import (
	"cmp"
	"context"
	_ "embed" // for the scripts
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/sandboxclient"
)

const (
	checkoutTimeout = time.Hour
	identityTimeout = time.Minute
	verdictMark     = "\nparley-checkout "
	fullHash        = "full"
)

var (
	//go:embed checkout.sh
	checkoutScript string
	//go:embed identity.sh
	identityScript string

	commitID  = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	shortHash = regexp.MustCompile(`^[0-9a-f]{4,64}$`)
	// notARef matches what git would take for an option, a pattern, a refspec or an expression.
	notARef  = regexp.MustCompile(`^[-/]|[[:cntrl:] ~^:?*\[\\]|\.\.|@\{|//|/$`)
	userInfo = regexp.MustCompile(`//.*@`)
)

// Checkout makes the workspace a checkout of a branch, tag, commit or ref, or of the default branch
// for "", and returns its commit. A workspace that is already a checkout of the repository stays as it
// is. It is safe to repeat, however it ended. Its error says what to change.
func (p *Proxy) Checkout(ctx context.Context, box *sandboxclient.Client, agent, revision string) (commit string, err error) {
	if notARef.MatchString(revision) {
		return "", fmt.Errorf("workspace.revision %q is not the name of a branch, a tag, a commit or a ref; correct it", revision)
	}
	p.failure.Set(nil)
	output, err := run(ctx, box, agent, identityScript+checkoutScript, checkoutTimeout, append(p.Env(),
		"PARLEY_GIT_URL="+p.remote.String(), "PARLEY_GIT_STEM="+p.stem(), "PARLEY_GIT_REVISION="+cmp.Or(revision, "HEAD"),
		"PARLEY_GIT_DEPTH="+p.depthOption(), "PARLEY_GIT_HASH="+hashKind(revision)))
	if err != nil {
		return "", fmt.Errorf("checking out %s: %w", p.remote, err)
	}
	return p.verdict(output, revision)
}

// hashKind returns fullHash or "short" for a revision that may be a commit's hash, and otherwise "".
func hashKind(revision string) string {
	switch lower := strings.ToLower(revision); {
	case commitID.MatchString(lower):
		return fullHash
	case shortHash.MatchString(lower):
		return "short"
	}
	return ""
}

func (p *Proxy) depthOption() string {
	if p.config.Depth == 0 {
		return ""
	}
	return "--depth=" + strconv.Itoa(p.config.Depth)
}

// SetIdentity gives an agent's home a name and an address to commit under, unless it has them.
// Checkout does so too; this is for an agent that takes over a workspace.
func SetIdentity(ctx context.Context, box *sandboxclient.Client, agent string) error {
	if _, err := run(ctx, box, agent, identityScript, identityTimeout, nil); err != nil {
		return fmt.Errorf("setting git's default identity: %w", err)
	}
	return nil
}

func run(ctx context.Context, box *sandboxclient.Client, agent, script string, timeout time.Duration, env []string) (string, error) {
	args, err := json.Marshal(sandbox.Bash{Command: script})
	if err != nil {
		return "", err
	}
	request := sandbox.Request{Op: sandbox.OpCall, Tool: sandbox.ToolBash, Args: args, Agent: agent, Timeout: timeout, Env: env}
	reply, err := box.Do(ctx, request, func(string) {})
	if err == nil && reply.IsError {
		err = cmp.Or(ctx.Err(), errors.New(lastLines(reply.Output)))
	}
	return reply.Output, err
}

// cutVerdict splits a script's output, which comes from the sandbox and so may be anything.
func cutVerdict(output string) (kind, detail, before string) {
	if at := strings.LastIndex(output, verdictMark); at >= 0 {
		kind, detail, _ = strings.Cut(strings.TrimSuffix(output[at+len(verdictMark):], "\n"), " ")
		output = output[:at]
	}
	return kind, detail, output
}

func (p *Proxy) verdict(output, revision string) (string, error) {
	kind, detail, output := cutVerdict(output)
	failure, _ := p.failure.Get()
	switch {
	case kind == "commit" && commitID.MatchString(detail):
		return detail, nil
	case kind == "commit":
		return "", fmt.Errorf("the sandbox's git gave %q for a commit; check the git in workspace.image", sanitize(detail, nil))
	case kind == "no-git":
		return "", errors.New("the sandbox has no git; install it in the Agent's workspace.image")
	case kind == "other-repository":
		return "", fmt.Errorf("the workspace holds another repository, whose origin is %q and not %s; "+
			"correct workspace.git.url, or use a session with an empty workspace", sanitize(userInfo.ReplaceAllString(detail, "//"), nil), p.remote)
	case kind == "no-head":
		return "", errors.New("the workspace holds a repository with no commit checked out; use a session with an empty workspace")
	case kind == "overwrite":
		return "", fmt.Errorf("the checkout would overwrite %q in the workspace; remove that, or use a session with an empty workspace",
			sanitize(detail, nil))
	case strings.Contains(output, "No space left on device") || strings.Contains(output, "quota exceeded"):
		return "", errors.New("the session's volume is too full for the checkout; give the session a larger storage.size, " +
			"or fetch less history with workspace.git.depth")
	case kind == "changed":
		return "", fmt.Errorf("the checkout would overwrite a file that changed after an interrupted attempt (%s); "+
			"remove it, or use a session with an empty workspace", lastLines(output))
	case kind == "no-revision" && failure != nil:
		// Some servers answer a request for an unknown commit with an HTTP error.
		return "", fmt.Errorf("no branch or tag has commit %q, so check workspace.revision; asking for it by itself failed: %w",
			revision, failure)
	case failure != nil:
		return "", failure
	case kind == "empty":
		return "", fmt.Errorf("the repository %s is empty; push a commit to it, or correct workspace.git.url", p.remote)
	case kind == "no-default":
		return "", fmt.Errorf("%s has no default branch; name a branch in the session's workspace.revision", p.remote)
	case kind == "no-revision" && strings.Contains(output, "is ambiguous"):
		return "", fmt.Errorf("several commits of %s start with %q; give more of the hash in workspace.revision", p.remote, revision)
	case kind == "no-revision":
		return "", fmt.Errorf("%s has no branch, tag, commit or ref %q; correct the session's workspace.revision", p.remote, revision)
	}
	return "", fmt.Errorf("git could not check out %s: %s", p.remote, lastLines(output))
}

func lastLines(output string) string {
	return sanitize(clip.Tail(output, maxQuoteBytes), nil)
}
