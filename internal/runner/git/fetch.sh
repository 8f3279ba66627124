# Fetches a ref or a commit, unless the repository has all of it. It changes no file of the workspace, so it may be stopped.
ref=$PARLEY_GIT_REF commit=$PARLEY_GIT_COMMIT wanted=$PARLEY_GIT_BRANCH depth=$PARLEY_GIT_DEPTH
export GIT_HTTP_LOW_SPEED_LIMIT=1 GIT_HTTP_LOW_SPEED_TIME=60
destination=refs/parley/revision
if [ -n "$wanted" ]; then destination=refs/remotes/origin/$wanted; fi

# An interrupted fetch may leave a commit without its files.
is_complete() { git rev-list --quiet --objects "$1" --not --all -- 2>/dev/null; }

fetch() {
	[ "$(git ls-remote --get-url "$PARLEY_GIT_PROXY")" = "$PARLEY_GIT_PROXY" ] || finish rewritten
	note fetching - "$destination" || return
	git fetch --quiet --no-tags --no-prune --no-recurse-submodules "$PARLEY_GIT_PROXY" "$@"
	status=$?
	rm -f .git/FETCH_HEAD "$record"
	return $status
}

# A cut in the new history would leave the agent no common commit from which to merge its own.
if [ ! -e .git/shallow ] || { [ -n "$wanted" ] && resolve "refs/heads/$wanted" >/dev/null && is_unpushed "$wanted"; }; then depth=; fi

if is_complete "$commit"; then
	[ -z "$wanted" ] || git update-ref -m "parley: fetch" "$destination" "$commit" || finish failed
elif [ -n "$ref" ]; then
	fetch $depth "+$ref:$destination" || finish failed
	commit=$destination
	# This only creates the tag, because one that is already there may be the agent's.
	case $ref in refs/tags/*) git update-ref "$ref" "$destination" "" 2>/dev/null ;; esac
elif [ "$PARLEY_GIT_HASH" != full ] || ! fetch $depth "+$commit:$destination"; then
	# A server resolves no short hash, and need not give out a commit by its full one.
	if [ -e .git/shallow ]; then depth=--unshallow; fi
	fetch $depth '+refs/heads/*:refs/remotes/origin/*' 'refs/tags/*:refs/tags/*' || is_complete "$commit" || finish failed
fi
commit=$(resolve "$commit") || finish no-revision
finish fetched "$commit"
