package cli

import (
	"context"

	"github.com/spf13/cobra"

	"parley.dev/parley/client"
)

const steerHelp = `A prompt waits behind the running turn. With --steer it joins that turn: the model gets it before its
next call, and tool calls that have not started do not run. The answer and the exit status are then that
turn's, and neither Ctrl-C nor --timeout cancels it. If no turn runs, a steer is an ordinary turn.`

func (a *app) send() *cobra.Command {
	cmd := a.printing(&cobra.Command{
		Use:   "send SESSION [PROMPT]",
		Short: "Add a turn to a session, and print its answer",
		Long:  "Add a turn to a session, and print its answer.\n\n" + steerHelp + "\n\n" + turnHelp,
		Example: `  kubectl parley send fix-login "Fix it, and run the tests."

  # Reaches the model before its next tool call starts.
  kubectl parley send fix-login --steer "Stop, do not delete anything."

  # Safe to repeat: the second time it prints the first answer.
  kubectl parley send fix-login -f next.md --turn build-1234`,
		Args: takes(1, 2), ValidArgsFunction: a.completing(sessionNames),
	})
	var flags turnFlags
	flags.add(cmd)
	cmd.Flags().BoolVar(&flags.steer, "steer", false, "join the running turn, and do not queue behind it")
	cmd.MarkFlagsMutuallyExclusive("steer", "schema")
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		entry, err := a.entry(ctx, args[1:], &flags)
		if err != nil {
			return err
		}
		_, err = a.runPrompt(ctx, c.Session(args[0]), entry, &flags)
		return err
	})
}
