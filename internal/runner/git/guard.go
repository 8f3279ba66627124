package git

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// deletePrefix marks an entry of pushBranches that allows deletions, and nothing else.
const deletePrefix = "delete:"

// harmlessOptions is an allowlist because hosts give push options great powers: one of GitLab's merges the branch, and
// one of Gitea's makes the repository public.
var harmlessOptions = []string{"ci.skip", "merge_request.create", "merge_request.draft", "merge_request.target", "merge_request.title"}

// misleading matches the folded name of a branch or a tag that git may take for another ref, or for a commit.
var misleading = regexp.MustCompile(`^(refs|heads|tags|remotes|origin)/|^((fetch_|orig_|merge_)?head|@|[0-9a-f]{40}|[0-9a-f]{64})$`)

// admitPush returns the request to send on, or answers the request itself and returns nil.
func (p *Proxy) admitPush(w http.ResponseWriter, r *http.Request) *http.Request {
	asked, onward, err := readPush(r)
	var reasons []string
	if err == nil {
		reasons = p.judge(r.Context(), asked)
	}
	if err == nil && reasons == nil {
		return onward
	}
	// Git reads the answer only when it has sent its pack.
	_, _ = io.Copy(io.Discard, r.Body)
	if err != nil {
		refuse(w, http.StatusBadRequest, "the push cannot be checked: "+err.Error())
	} else {
		asked.reject(w, reasons)
	}
	return nil
}

// judge returns nil if the whole push is allowed, and otherwise a reason for each of its updates.
func (p *Proxy) judge(ctx context.Context, asked *push) []string {
	if len(asked.updates) == 0 {
		return nil
	}
	all := func(reason string) []string { return slices.Repeat([]string{reason}, len(asked.updates)) }
	for _, option := range asked.options {
		if name, _, _ := strings.Cut(option, "="); !slices.Contains(harmlessOptions, name) {
			return all(fmt.Sprintf("the push option %q is not allowed, only %s", sanitize(name, nil), strings.Join(harmlessOptions, ", ")))
		}
	}
	names := []string{"HEAD"}
	for _, u := range asked.updates {
		names = append(names, u.ref)
	}
	// The server is asked at each push, because its default branch can change.
	refs, err := p.upstream.lookUp(ctx, names...)
	if err != nil {
		return all("the default branch is not known, so nothing may be pushed: " + err.Error())
	}
	defaultBranch, named := strings.CutPrefix(refs["HEAD"].target, branchPrefix)
	if !named {
		return all("the server names no default branch, so nothing may be pushed")
	}

	rules := pushRules{entries: p.config.PushBranches, defaultBranch: defaultBranch}
	reasons, refused := all("another ref of the same push was refused"), false
	for i, u := range asked.updates {
		// A push to a symbolic ref changes its target.
		target := update{ref: cmp.Or(refs[u.ref].target, u.ref), deletes: u.deletes}
		if reason := cmp.Or(rules.whyNot(u), rules.whyNot(target)); reason != "" {
			reasons[i], refused = reason, true
		}
	}
	if !refused {
		return nil
	}
	return reasons
}

// pushRules is the Agent's workspace.git.pushBranches, for one repository.
type pushRules struct {
	entries       []string
	defaultBranch string
}

// whyNot returns "" if the update is allowed.
func (r pushRules) whyNot(u update) string {
	name, isBranch := strings.CutPrefix(u.ref, branchPrefix)
	isTag := false
	if !isBranch {
		name, isTag = strings.CutPrefix(u.ref, tagPrefix)
	}
	isDefault := isBranch && name == r.defaultBranch
	switch named, matched := r.match(u); {
	case !isBranch && !isTag:
		return "only branches and tags may be pushed"
	case !validRef(u.ref):
		return "that is not a valid name for a ref"
	case isDefault && u.deletes:
		return "the default branch may not be deleted"
	case named:
		return ""
	case isDefault:
		return "this is the default branch, and the Agent's workspace.git.pushBranches does not name it; push to another branch"
	case fold(name) == fold(r.defaultBranch) || misleading.MatchString(fold(name)):
		return "that name could be taken for the default branch, another ref or a commit; choose another"
	case matched:
		return ""
	case u.deletes:
		return "a deletion needs an entry such as " + deletePrefix + "NAME in the Agent's workspace.git.pushBranches"
	case isTag:
		return "a tag needs an entry such as " + tagPrefix + "NAME in the Agent's workspace.git.pushBranches"
	case len(r.entries) > 0:
		return "the Agent's workspace.git.pushBranches allows only " + sanitize(strings.Join(r.entries, ", "), nil)
	}
	return ""
}

// match reports whether an entry has the ref's very name, and whether one covers it with or without a wildcard.
func (r pushRules) match(u update) (named, matched bool) {
	for _, entry := range r.entries {
		pattern, deletes := strings.CutPrefix(entry, deletePrefix)
		if deletes != u.deletes {
			continue
		}
		if !strings.HasPrefix(pattern, "refs/") {
			pattern = branchPrefix + pattern
		}
		before, after, wild := strings.Cut(pattern, "*")
		rest, begins := strings.CutPrefix(u.ref, before)
		named = named || pattern == u.ref
		matched = matched || wild && begins && strings.HasSuffix(rest, after)
	}
	return named, named || matched
}

// validRef keeps out the names that a server's file system could resolve to another.
func validRef(ref string) bool {
	return !notARef.MatchString(ref) && !slices.ContainsFunc(strings.Split(ref, "/"), func(part string) bool {
		return strings.HasPrefix(part, ".") || strings.HasSuffix(part, ".") || strings.HasSuffix(part, ".lock")
	})
}

// fold gives the same text for names that a file system may not tell apart, on the server or in someone's clone.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, norm.NFKC.String(name))
}
