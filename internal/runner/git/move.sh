# Moves the checkout to a commit that has been fetched, and onto a branch if one is given, unless that would lose work.
# Changes to files that the move does not touch are carried along.
to=$PARLEY_GIT_COMMIT wanted=$PARLEY_GIT_BRANCH last=$PARLEY_GIT_LAST

is_ancestor() { git merge-base --is-ancestor "$1" "$2"; }
was_pushed_from_here() { [ "$(reflog -n 1 --format=%gs "refs/remotes/origin/$wanted")" = "update by push" ]; }
keep() { is_ancestor "$1" "$to" || git update-ref "refs/parley/kept/$1" "$1" || finish failed; }

refuse_operations() {
	for operation in rebase-merge:rebase rebase-apply:rebase MERGE_HEAD:merge CHERRY_PICK_HEAD:cherry-pick REVERT_HEAD:revert \
		sequencer:cherry-pick BISECT_LOG:bisect; do
		if [ -e ".git/${operation%:*}" ]; then finish in-progress "${operation#*:}"; fi
	done
}

# Prints the files that a file of the scratch index would displace. Without --others, git skips those in a subfolder.
list_displaced() (
	listed=$(with_scratch_index ls-files -t --killed --others) || exit
	set -f
	IFS='
'
	for line in $listed; do
		case $line in "K "*) printf '%s\n' "${line#K }" ;; esac
	done
)

# Git itself overwrites an ignored file without a word. This prints the first file that is in the way and is not tracked.
find_obstacle() {
	with_scratch_index read-tree "$to" || return
	added=$(with_scratch_index diff-index --name-only --diff-filter=A --ignore-submodules=all "$head" --) || return
	displaced=$(list_displaced) || return
	printf '%s\n%s\n' "$added" "$displaced" | while IFS= read -r path; do
		if [ -n "$path" ] && [ "$(git cat-file -t "$head:$path" 2>/dev/null)" != blob ]; then
			printf '%s\n' "$path"
			break
		fi
	done
}

tip=
if [ -n "$wanted" ] && tip=$(resolve "refs/heads/$wanted"); then
	if is_unpushed "$wanted" "$to"; then
		if ! was_pushed_from_here; then
			is_ancestor "$to" "$tip" || finish diverged
			if was_pushed_past "$wanted" "$to"; then finish rewound; fi
		fi
		to=$tip
	elif [ "$wanted" = "$branch" ] && was_pushed_from_here; then
		to=$tip
	fi
fi
if [ "$to" = "$head" ] && [ "$wanted" = "$branch" ]; then finish stayed; fi
refuse_operations

if [ -z "$branch" ]; then
	if [ -z "$PARLEY_GIT_CHANGED" ] && [ "$head" != "$last" ] && is_ancestor "$to" "$head" && ! is_ancestor "$to" "$last"; then
		finish stayed
	fi
	own=$(git rev-list -n 1 --ignore-missing "$head" --not "$to" "$last" --branches --remotes --tags --) || finish failed
	[ -z "$own" ] || finish detached
fi
if [ -n "$wanted" ] && [ "$wanted" != "$branch" ]; then
	case "$(git worktree list --porcelain)
" in *"
branch refs/heads/$wanted
"*) finish other-worktree ;; esac
fi
[ ! -e .git/index.lock ] || finish locked

obstacle=$(find_obstacle) || finish failed
[ -z "$obstacle" ] || finish obstacle "$obstacle"
cp -p .git/index "$scratch" || finish failed
with_scratch_index update-index -q --refresh >/dev/null
with_scratch_index read-tree --dry-run -m -u "$head" "$to" || finish uncommitted
rm -f "$scratch"

# A forced push may leave these commits in no other history.
[ -n "$branch" ] || keep "$head"
[ -z "$tip" ] || keep "$tip"

note moving "$head" "$to" "$wanted" || finish failed
git update-index -q --refresh >/dev/null
if ! said=$(git read-tree -m -u "$head" "$to" 2>&1); then
	printf '%s\n' "$said"
	case $said in *"unable to "* | *"cannot create"* | *"No space left"* | *"uota exceeded"*)
		# It had begun to write. The scratch index makes git rewrite each file that the move touches.
		with_scratch_index read-tree "$to" && with_scratch_index read-tree --reset -u "$to" "$head" &&
			git read-tree --reset "$to" "$head" || finish incomplete
		;;
	esac
	rm -f "$record"
	finish failed
fi
point_head "$head" "$to" "$wanted" || finish incomplete
finish moved "$to"
