package scenario

import (
	"os/exec"

	"github.com/stretchr/testify/require"
)

// OnHost runs a script in a folder of this machine, and returns its output.
func (c *Case) OnHost(dir, script string) string {
	c.T.Helper()
	cmd := exec.CommandContext(c.T.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	require.NoError(c.T, err, "%s", output)
	return string(output)
}

// AwkwardFiles is a command that fills the workspace and the home with what a careless copy would change. It prints "made".
const AwkwardFiles = `set -e; for top in "$PWD" "$HOME"; do mkdir -p "$top/odd"; cd "$top/odd"
	echo plain > plain; : > empty; echo run > tool; echo key > key; echo old > old; head -c 300000 /dev/urandom > noise
	chmod 4755 tool; chmod 400 key; chmod 666 plain; truncate -s 3M sparse; echo end >> sparse
	mkfifo pipe; echo sealed > sealed; chmod 0 sealed
	echo name > "$(printf 'new\nline')"; echo name > "$(printf 'latin-\351')"; echo name > ' -dash $ *'
	long=$(printf 'n%.0s' $(seq 200)); mkdir -p "$long/$long" hollow locked sticky; echo deep > "$long/$long/file"
	echo inside > locked/file; chmod 555 locked; chmod 1777 sticky; chmod 700 hollow
	ln plain hard; ln -s plain near; ln -s /etc/passwd far; ln -s ../../../nowhere dangling; ln -s . loop
	touch -d '1999-12-31 23:59:59.123456789' old hollow; touch -d '2200-01-01' empty; touch -h -d '2001-02-03 04:05:06.7' near
done; echo made`

// Fingerprint returns a command that prints the type, mode, owner, links, time, target and checksum of all that is in some folders.
func Fingerprint(folders string) string {
	return `export LC_ALL=C; for top in ` + folders + `; do (cd "$top"
		find . -mindepth 1 -printf '%y %m %U:%G %n %T@ %p %l\n' | sort; find . -type f -readable -exec sha256sum {} + | sort); done | cat -v`
}
