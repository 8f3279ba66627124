package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"parley.dev/parley/client"
)

func (a *app) run() *cobra.Command {
	cmd := a.printing(&cobra.Command{
		Use:   "run AGENT [PROMPT]",
		Short: "Create a session, and print its answer to one prompt",
		Long:  "Create a session, and print its answer to one prompt.\n\n" + privacyHelp + "\n\n" + turnHelp,
		Example: `  kubectl parley run coder "Find the bug." --name fix-login
  kubectl parley run coder "Why does this page break?" --attach shot.png --attach server.log
  git diff | kubectl parley run reviewer "Review this." -f - --rm --timeout 10m > review.md
  kubectl parley run coder -f task.md --providers local --permissions ReadOnly -o json
  kubectl parley run coder "Fix the failing test." --revision "$COMMIT" --schema verdict.yaml --diff fix.patch --rm > verdict.json`,
		Args: takes(1, 2), ValidArgsFunction: a.completing(agentNames),
	})
	var session newSession
	var flags turnFlags
	session.addFlags(a, cmd)
	flags.add(cmd)
	patchFile := cmd.Flags().String("diff", "", "write what the turn changed to this file, as a patch, however the turn ends")
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if err := checkPatchFile(*patchFile); err != nil {
			return err
		}
		entry, err := a.entry(ctx, args[1:], &flags)
		if err != nil {
			return err
		}
		return session.with(ctx, c, args[0], func(s *client.Session) error {
			if !flags.quiet {
				a.note("session %s created", s.Name())
			}
			result, err := a.runPrompt(ctx, s, entry, &flags)
			if is[uploadError](err) {
				// The session is empty, and would keep its name from a second try.
				session.remove = true
				a.note("no turn was sent, so session %s is being deleted", s.Name())
			}
			if result != nil && *patchFile != "" {
				return errors.Join(err, savePatch(*patchFile, result))
			}
			return err
		})
	})
}
