package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"parley.dev/parley/api/live"
	"parley.dev/parley/client"
)

func (a *app) importArchive() *cobra.Command {
	cmd := a.printing(&cobra.Command{
		Use:   "import FILE",
		Short: "Create a session from an archive",
		Long: `Create a session from an archive, or with - from standard input, and print its name.

The session goes on with the history, the files and the choice of model. If the archive is refused,
no session is left.

` + privacyHelp,
		Example: `  kubectl parley import fix-login.tar.gz --name fix-login
  kubectl parley import fix-login.tar.gz --agent reviewer`,
		Args: takes(1, 1), ValidArgsFunction: a.completing(nil),
	})
	flags := a.addCopyFlags(cmd)
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		options, err := flags.options(ctx, c)
		if err != nil {
			return err
		}
		archive, err := a.open(ctx, args[0])
		if err != nil {
			return err
		}
		defer archive.Close()
		s, err := c.Import(ctx, archive, options)
		if err != nil {
			return err
		}
		return errors.Join(a.done(ctx, s, s.Name()), a.reportOmissions(options.Omitted))
	})
}

// copyFlags say how a copy of a session differs from it.
type copyFlags struct {
	name, agent string
	shared      bool
	settings    settings
}

func (a *app) addCopyFlags(cmd *cobra.Command) *copyFlags {
	flags := &copyFlags{}
	flags.settings.addFlags(cmd, "the original's")
	addSharedFlag(cmd, &flags.shared)
	cmd.Flags().StringVar(&flags.name, "name", "", "the new session's name (default: made from the agent's)")
	cmd.Flags().StringVar(&flags.agent, "agent", "", "the new session's agent (default: the same)")
	completeFlag(cmd, "agent", a.from(agentNames))
	return flags
}

// options fails if the caller could not use the copy.
func (f *copyFlags) options(ctx context.Context, c *client.Client) (client.ImportOptions, error) {
	options := client.ImportOptions{
		Name: f.name, Agent: f.agent, Visibility: client.Shared, Omitted: &live.Omissions{}, Adjust: f.settings.apply,
	}
	if f.shared {
		return options, nil
	}
	options.Visibility = client.Private
	err := checkPrivate(ctx, c, f.name)
	if errors.Is(err, client.ErrUnavailable) {
		return options, fmt.Errorf("%w. The copy itself needs it, even with --shared", err)
	}
	return options, err
}
