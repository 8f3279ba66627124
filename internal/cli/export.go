package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"parley.dev/parley/api/live"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/safe"
	"parley.dev/parley/internal/cli/screen"
)

func (a *app) export() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export SESSION [FILE]",
		Short: "Write a session's history and files to an archive",
		Long: `Write a session's history and files to an archive, a gzipped tar that holds no key.

FILE appears only once the archive is whole. With no FILE, or with -, it goes to standard output.
What it lacks is named on standard error. If that is a file that cannot be read, the exit status is 8.`,
		Example: `  kubectl parley export fix-login fix-login.tar.gz
  kubectl parley export fix-login | kubectl parley import - --context other`,
		Args: takes(1, 2), ValidArgsFunction: a.completing(sessionNames, nil),
	}
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		var omitted live.Omissions
		write := func(out io.Writer) (err error) {
			s := c.Session(args[0])
			defer a.showWake(ctx, s)()
			omitted, err = s.ExportWithOmissions(ctx, out)
			return err
		}
		if len(args) == 1 || args[1] == "-" {
			if screen.IsTerminal(a.out) {
				return usagef("an archive cannot go to a terminal: name a file")
			}
			if err := write(a.out); err != nil {
				return err
			}
			return a.reportOmissions(&omitted)
		}
		if err := save(args[1], 0o600, write); err != nil {
			return err
		}
		a.note("session %s exported to %s", args[0], args[1])
		return a.reportOmissions(&omitted)
	})
}

// reportOmissions names what an archive lacks. It returns an error only if data is missing.
func (a *app) reportOmissions(omitted *live.Omissions) error {
	for _, entry := range omitted.Entries {
		a.note("%s", safe.Line(fmt.Sprintf("not carried: %s: %s", entry.Path, entry.Reason)))
	}
	if more := omitted.Count - int64(len(omitted.Entries)); more > 0 {
		a.note("not carried: %d more", more)
	}
	if omitted.Unreadable > 0 {
		return fmt.Errorf("the copy of the workspace is %w", errIncomplete)
	}
	return nil
}
