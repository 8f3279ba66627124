package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

func (a *app) cancel() *cobra.Command {
	cmd := a.printing(&cobra.Command{
		Use:   "cancel SESSION [TURN]",
		Short: "Stop a turn",
		Long: "Stop the running turn, or the one that is named, and wait until it has ended.\n" +
			"Cancelling a steer that has joined a turn stops that turn.",
		Example: `  kubectl parley cancel fix-login
  kubectl parley cancel fix-login --all`,
		Args:              takes(1, 2),
		ValidArgsFunction: a.completing(sessionNames, turnNames(func(phase v1alpha1.TurnPhase) bool { return !phase.Finished() })),
	})
	all := cmd.Flags().Bool("all", false, "cancel the queued turns too")
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		s, names := c.Session(args[0]), args[1:]
		if *all && len(names) > 0 {
			return usagef("give either a turn or --all")
		}
		session, err := s.Get(ctx)
		if err != nil {
			return err
		}
		if len(names) == 0 {
			// A steer that has joined ends with its turn. Cancelling it first would let a queued turn start.
			names = slices.DeleteFunc(client.Unfinished(session), func(name string) bool {
				listed := session.Status.Turn(name)
				return listed != nil && listed.Joined != ""
			})
			if len(names) == 0 {
				return a.done(ctx, s, "session "+s.Name()+" has no unfinished turn")
			} else if !*all {
				names = names[:1]
			}
		}
		turns := make([]*client.Turn, len(names))
		// The last goes first, so that none starts when the one before it ends.
		for i, name := range slices.Backward(names) {
			turns[i] = s.Turn(name)
			if err := turns[i].Cancel(ctx); err != nil {
				return err
			}
		}
		outcomes := make([]string, len(names))
		for i, turn := range turns {
			if outcomes[i], err = awaitCancel(ctx, turn); err != nil {
				return err
			}
		}
		return a.done(ctx, s, strings.Join(outcomes, ", "))
	})
}

func awaitCancel(ctx context.Context, turn *client.Turn) (outcome string, err error) {
	result, err := turn.Wait(ctx)
	switch {
	case errors.Is(err, client.ErrSuspended):
		return "turn " + turn.Name() + " will be cancelled when the session is resumed", nil
	case result == nil:
		return "", fmt.Errorf("turn %q was asked to stop, and was not seen to: %w", turn.Name(), err)
	case result.Phase == string(v1alpha1.TurnCancelled):
		return "turn " + turn.Name() + " cancelled", nil
	}
	return "turn " + turn.Name() + " had already " + strings.ToLower(result.Phase), nil
}
