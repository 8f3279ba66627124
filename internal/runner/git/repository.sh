# Begins each step of following a revision, under any POSIX shell. The last line of output is the step's verdict.
#
# These steps pass no gate, and the model may have written the repository's hooks and settings. So they use git's
# plumbing, and turn off every setting that names a program.
export GIT_DIR="$PWD/.git" GIT_WORK_TREE="$PWD" LC_ALL=C
export GIT_ALLOW_PROTOCOL=http GIT_ASKPASS= GIT_NO_LAZY_FETCH=1 GIT_NO_REPLACE_OBJECTS=1
unset GIT_INDEX_FILE GIT_OBJECT_DIRECTORY CDPATH
record=.git/parley-step scratch=$GIT_DIR/parley-index

finish() {
	printf '\nparley-checkout %s\n' "$*"
	exit 0
}

override() {
	for setting; do GIT_CONFIG_PARAMETERS="$GIT_CONFIG_PARAMETERS '$setting'"; done
}

resolve() { git rev-parse --quiet --verify "$1^{commit}"; }
with_scratch_index() { GIT_INDEX_FILE=$scratch git "$@"; }
reflog() { git log --walk-reflogs "$@" -- 2>/dev/null; }
tips_on_origin() { reflog -n 1000 --format=%H "refs/remotes/origin/$1"; }

# is_unpushed BRANCH [COMMIT] tells whether a branch has a commit that its counterpart on origin has never had.
is_unpushed() {
	known=$(tips_on_origin "$1")
	own=$(git rev-list -n 1 "refs/heads/$1" --not $known ${2:-} --) || return 0
	[ -n "$own" ]
}

# was_pushed_past BRANCH COMMIT tells whether a branch has a descendant of the commit that its counterpart on origin has had.
was_pushed_past() {
	known=$(tips_on_origin "$1")
	for descendant in $(git rev-list --ancestry-path "$2..refs/heads/$1" -- 2>/dev/null); do
		case $known in *"$descendant"*) return 0 ;; esac
	done
	return 1
}

# note STATE FROM TO BRANCH records a step before it is taken, so that the next can clean up after it or complete it.
note() { echo "$PARLEY_GIT_EPOCH $*" >"$record.new" && mv -f "$record.new" "$record"; }

# point_head FROM TO BRANCH ends a move whose files are in place. With no branch, HEAD is detached.
point_head() {
	reason="parley: moving from $1 to $2"
	if [ -z "$3" ]; then
		git update-ref -m "$reason" --no-deref HEAD "$2" || return
	else
		git update-ref -m "$reason" "refs/heads/$3" "$2" && git symbolic-ref -m "$reason" HEAD "refs/heads/$3" || return
		git config "branch.$3.merge" >/dev/null ||
			{ git config "branch.$3.remote" origin && git config "branch.$3.merge" "refs/heads/$3"; }
	fi
	note moved "$@"
}

# Commits the files as they are, because someone may have edited one since a move was interrupted.
save_files() (
	export GIT_AUTHOR_NAME=Parley GIT_AUTHOR_EMAIL=agent@parley.invalid GIT_COMMITTER_NAME=Parley GIT_COMMITTER_EMAIL=agent@parley.invalid
	rm -f "$scratch"
	# Status 1 means that a file could not be read.
	with_scratch_index add --all --ignore-errors >&2 || [ $? = 1 ] || exit
	tree=$(with_scratch_index write-tree) &&
		saved=$(git commit-tree -p HEAD -m "The files after an interrupted move" "$tree") &&
		git update-ref "refs/parley/kept/$saved" "$saved" && echo "$saved"
)

# Sets moved_from if a move was made that the journal lacks, and saved if it had to be completed.
recover() {
	moved_from= saved=
	[ -e "$record" ] && read -r epoch state from to onto <"$record" || return 0
	if [ "$epoch" != "$PARLEY_GIT_EPOCH" ]; then
		# A turn has run since, so all that is there now is the agent's.
		rm -f "$record"
		return
	fi
	case $state in
	fetching)
		rm -f .git/shallow.lock .git/packed-refs.lock .git/objects/pack/tmp_* ".git/$to.lock" "$record"
		;;
	moving)
		rm -f .git/index.lock .git/HEAD.lock .git/config.lock ".git/refs/heads/$onto.lock"
		case $from$to in *[!0-9a-f]*) return ;; esac
		case $(resolve HEAD) in "$from" | "$to") ;; *) return ;; esac
		# With two trees, this writes only the files in which they differ.
		saved=$(save_files) && git read-tree --reset -u "$from" "$to" && point_head "$from" "$to" "$onto" || finish incomplete
		moved_from=$from
		;;
	moved) moved_from=$from ;;
	esac
}

command -v git >/dev/null || finish no-git
[ -d .git ] || finish no-repository

override core.hooksPath=/dev/null core.fsmonitor= core.alternateRefsCommand=true core.askPass= credential.helper= \
	log.showSignature=false submodule.recurse=false gc.auto=0 maintenance.auto=false fetch.bundleURI= http.saveCookies=false \
	core.quotePath=false
while read -r key; do
	case $key in
	*[=\']*) finish odd-setting ;;
	filter.*) override "${key%.*}.clean=" "${key%.*}.smudge=" "${key%.*}.process=" "${key%.*}.required=false" ;;
	hook.*) override "${key%.*}.enabled=false" ;;
	esac
done <<END
$(git config --name-only --get-regexp '^(filter|hook)\..*\.')
END

origin=$(git config --local --get remote.origin.url)
case ${origin%/} in "$PARLEY_GIT_STEM" | "$PARLEY_GIT_STEM.git") ;; *) finish other-origin ;; esac
rm -f "$scratch" "$scratch.lock"
recover
head=$(resolve HEAD) || finish no-commit
branch=$(git symbolic-ref --quiet HEAD)
branch=${branch#refs/heads/}
