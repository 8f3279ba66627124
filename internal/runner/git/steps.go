package git

import (
	"context"
	_ "embed" // for the scripts
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	fetchTimeout = 5 * time.Minute
	// localTimeout bounds a step that needs no server.
	localTimeout = 5 * time.Minute
	// stopGrace is how long such a step may go on after a cancel, so that it seldom leaves a move half made.
	stopGrace = 10 * time.Second

	inspectScript = `finish at "$head" "$branch" "$moved_from" "$saved" "$(was_pushed_past "$branch" "$PARLEY_GIT_LAST" && echo true)"`
)

var (
	//go:embed repository.sh
	repositoryScript string
	//go:embed fetch.sh
	fetchScript string
	//go:embed move.sh
	moveScript string
)

// errInterrupted means that a step gave no verdict, so the next must clean up after it.
var errInterrupted = errors.New("git was stopped before it had finished, so check the files with git status")

// obstacles words the verdicts that need no detail.
var obstacles = map[string]string{
	"no-git":         "the sandbox has no git",
	"no-repository":  "the workspace is no longer a git repository",
	"no-commit":      "no commit is checked out",
	"other-origin":   "the remote origin is no longer the Agent's repository",
	"odd-setting":    "git's settings have a filter or a hook whose name keeps it from being turned off",
	"rewritten":      "git's settings rewrite the repository's address",
	"no-revision":    "the repository has no such commit, or several that start like that",
	"diverged":       "the local branch has commits that are not pushed, and origin's has others; merge them or rebase",
	"rewound":        "a forced push took commits off origin's branch, and the local one has unpushed commits on top of them; rebase those",
	"detached":       "HEAD has commits that are on no branch; put them on one",
	"other-worktree": "the branch is checked out in another worktree",
	"locked":         "another git process is running, or has left .git/index.lock",
}

// inspect finds out where the workspace is. It first completes a move that was interrupted.
func (f *follower) inspect(ctx context.Context) error {
	_, detail, err := f.localStep(ctx, inspectScript, nil)
	if err != nil {
		return err
	}
	fields := strings.Split(detail, " ")
	if len(fields) != 5 || !commitID.MatchString(fields[0]) || len(fields[1]) > maxRefBytes {
		return errors.New("the sandbox's git gave an answer that cannot be read")
	}
	f.at, f.pushedPast = place{commit: fields[0], branch: fields[1]}, fields[4] != ""
	if commitID.MatchString(fields[2]) && f.left == nil {
		f.left = &place{commit: fields[2]}
	}
	if commitID.MatchString(fields[3]) {
		f.saved = fields[3]
	}
	return nil
}

// fetch returns the target's commit, which may be newer than the one that was looked up.
func (f *follower) fetch(ctx context.Context, to target) (string, error) {
	f.proxy.failure.Set(nil)
	_, commit, err := f.step(ctx, fetchScript, fetchTimeout, to.env())
	if failure, _ := f.proxy.failure.Get(); err != nil && failure != nil {
		return "", failure
	}
	switch {
	case errors.Is(err, errInterrupted):
		// This is not tried again, because it may have used up its time.
		return "", errors.Join(fmt.Errorf("the fetch was stopped, or took more than %s", fetchTimeout), f.inspect(ctx))
	case err == nil && !commitID.MatchString(commit):
		return "", errors.New("the sandbox's git gave no commit")
	}
	return commit, err
}

func (f *follower) move(ctx context.Context, to target) error {
	env := append(to.env(), "PARLEY_GIT_CHANGED=")
	if f.changed() {
		env[len(env)-1] += "true"
	}
	kind, commit, err := f.localStep(ctx, moveScript, env)
	if kind == "moved" && commitID.MatchString(commit) {
		f.left, f.at = new(f.at), place{commit: commit, branch: to.branch()}
	}
	return err
}

func (t target) env() []string {
	return []string{
		"PARLEY_GIT_REF=" + t.ref, "PARLEY_GIT_BRANCH=" + t.branch(), "PARLEY_GIT_COMMIT=" + t.commit, "PARLEY_GIT_HASH=" + hashKind(t.commit),
	}
}

func (f *follower) localStep(ctx context.Context, script string, env []string) (kind, detail string, err error) {
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, stop) })()
	return f.step(lasting, script, localTimeout, env)
}

// step returns a script's verdict, or as an error the reason why the checkout cannot move.
func (f *follower) step(ctx context.Context, script string, timeout time.Duration, env []string) (kind, detail string, err error) {
	p := f.proxy
	env = append(append(env, p.Env()...), "PARLEY_GIT_STEM="+p.stem(), "PARLEY_GIT_PROXY="+p.local.String(),
		"PARLEY_GIT_DEPTH="+p.depthOption(), "PARLEY_GIT_EPOCH="+strconv.FormatInt(f.Epoch, 10), "PARLEY_GIT_LAST="+f.From.Commit)
	output, err := run(ctx, f.box, f.Agent, repositoryScript+script, timeout, env)
	if err != nil {
		return "", "", errInterrupted
	}
	kind, detail, output = cutVerdict(output)
	switch kind {
	case "at", "fetched", "stayed", "moved":
		return kind, detail, nil
	case "in-progress":
		err = fmt.Errorf("a %s is in progress", sanitize(detail, nil))
	case "obstacle":
		err = fmt.Errorf("that would overwrite %q, which git does not track", sanitize(detail, nil))
	case "uncommitted":
		err = fmt.Errorf("that would overwrite changes that are not committed (%s)", lastLines(output))
	case "incomplete":
		err = fmt.Errorf("git failed part of the way, so some files may be of the new commit; check them with git status (%s)", lastLines(output))
	default:
		err = fmt.Errorf("git failed: %s", lastLines(output))
		if reason, known := obstacles[kind]; known {
			err = errors.New(reason)
		}
	}
	return "", "", err
}
