package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/screen"
)

func (a *app) export() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export SESSION [FILE]",
		Short: "Write a session's history and files to an archive",
		Long: `Write a session's history and files to an archive, a gzipped tar that holds no key.

FILE appears only once the archive is whole. With no FILE, or with -, it goes to standard output.`,
		Example: `  kubectl parley export fix-login fix-login.tar.gz
  kubectl parley export fix-login | kubectl parley import - --context other`,
		Args: takes(1, 2), ValidArgsFunction: a.completing(sessionNames, nil),
	}
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		write := func(out io.Writer) error { return c.Session(args[0]).Export(ctx, out) }
		if len(args) == 1 || args[1] == "-" {
			if screen.IsTerminal(a.out) {
				return usagef("an archive cannot go to a terminal: name a file")
			}
			return write(a.out)
		}
		if err := save(args[1], 0o600, write); err != nil {
			return err
		}
		a.note("session %s exported to %s", args[0], args[1])
		return nil
	})
}
