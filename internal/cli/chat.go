package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/chat"
	"parley.dev/parley/internal/cli/screen"
)

func (a *app) chat() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "chat AGENT|SESSION",
		Short: "Talk to an agent in the terminal, or rejoin a session",
		Long: `Talk to an agent in the terminal, or rejoin a session.

If a session has the name, it is rejoined. Otherwise, or with any flag that describes a new session,
the name is an agent's. Leaving does not stop a turn.

` + privacyHelp + "\n\n" + chat.Help(),
		Example: `  kubectl parley chat coder --name fix-login --permissions Ask
  kubectl parley chat fix-login`,
		Args: takes(1, 1),
		ValidArgsFunction: a.completing(func(ctx context.Context, c *client.Client, args []string) []string {
			return append(agentNames(ctx, c, args), sessionNames(ctx, c, args)...)
		}),
	}
	var session newSession
	session.addFlags(a, cmd)
	fresh := cmd.Flags().Bool("new", false, "create a session, even if one has the agent's name")
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		out := screen.New(a.out)
		if !screen.IsTerminal(a.in) || !out.Live() {
			return usagef("chat needs a terminal: in a script, use run or send")
		}
		talk := func(s *client.Session) error {
			err := chat.Run(ctx, c, s, a.in, out)
			if err == nil && !session.remove {
				a.note("\nTo come back: %s", a.command("chat", s.Name()))
			}
			return err
		}
		if *fresh || session.given() {
			return session.with(ctx, c, args[0], talk)
		}
		if _, err := c.Session(args[0]).Get(ctx); err == nil {
			return talk(c.Session(args[0]))
		} else if !errors.Is(err, client.ErrNotFound) {
			return err
		}
		if _, err := c.Agent(ctx, args[0]); errors.Is(err, client.ErrNotFound) {
			return fmt.Errorf("a session or an agent named %q was %w in namespace %s", args[0], client.ErrNotFound, c.Namespace())
		}
		return session.with(ctx, c, args[0], talk)
	})
}
