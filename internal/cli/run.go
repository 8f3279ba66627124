package cli

import (
	"context"

	"github.com/spf13/cobra"

	"parley.dev/parley/client"
)

func (a *app) run() *cobra.Command {
	cmd := a.printing(&cobra.Command{
		Use:   "run AGENT [PROMPT]",
		Short: "Create a session, and print its answer to one prompt",
		Long:  "Create a session, and print its answer to one prompt.\n\n" + turnHelp,
		Example: `  kubectl parley run coder "Find the bug." --name fix-login
  git diff | kubectl parley run reviewer "Review this." -f - --rm --timeout 10m > review.md
  kubectl parley run coder -f task.md --providers local --permissions ReadOnly -o json`,
		Args: takes(1, 2), ValidArgsFunction: a.completing(agentNames),
	})
	var session newSession
	var flags turnFlags
	session.addFlags(a, cmd)
	flags.add(cmd)
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		prompt, err := a.prompt(ctx, args[1:], flags.file)
		if err != nil {
			return err
		}
		return session.with(ctx, c, args[0], func(s *client.Session) error {
			if !flags.quiet {
				a.note("session %s created", s.Name())
			}
			return a.converse(ctx, s, prompt, &flags)
		})
	})
}
