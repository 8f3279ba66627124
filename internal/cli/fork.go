package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"parley.dev/parley/client"
)

func (a *app) fork() *cobra.Command {
	cmd := a.printing(&cobra.Command{
		Use:   "fork SESSION",
		Short: "Create a session with a copy of another's history and files",
		Long:  "Create a session with a copy of another's history and files, and print its name.\n\n" + privacyHelp,
		Example: `  kubectl parley fork fix-login --name second-try
  kubectl parley chat "$(kubectl parley fork fix-login --agent reviewer)"`,
		Args: takes(1, 1), ValidArgsFunction: a.completing(sessionNames),
	})
	flags := a.addCopyFlags(cmd)
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		options, err := flags.options(ctx, c)
		if err != nil {
			return err
		}
		original := c.Session(args[0])
		stop := a.showWake(ctx, original)
		s, err := original.Fork(ctx, options)
		stop()
		if err != nil {
			return err
		}
		return errors.Join(a.done(ctx, s, s.Name()), a.reportOmissions(options.Omitted))
	})
}
