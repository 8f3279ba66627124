package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/render"
	"parley.dev/parley/internal/cli/withheld"
)

func (a *app) approve() *cobra.Command {
	var forSession bool
	approve := func(ctx context.Context, s *client.Session, id, reason string) (string, error) {
		if forSession {
			return "allowed for the session", s.ApproveForSession(ctx, id, reason)
		}
		return "allowed", s.Approve(ctx, id, reason)
	}
	cmd := a.deciding(&cobra.Command{
		Use:   "approve SESSION [ID]",
		Short: "Allow a tool call that waits for approval",
		Long:  "Allow a tool call that waits for approval. With no ID, show the calls that wait, and decide nothing.",
		Example: `  kubectl parley approve fix-login
  kubectl parley approve fix-login k3v9x2m7q1
  kubectl parley approve fix-login k3v9x2m7q1 --for-session`,
	}, approve)
	cmd.Flags().BoolVar(&forSession, "for-session", false, "also allow later calls in this session with the same agent, tool and input")
	return cmd
}

// decision decides on a call, and returns the words that report it.
type decision func(ctx context.Context, s *client.Session, id, reason string) (outcome string, err error)

func (a *app) deciding(cmd *cobra.Command, decide decision) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = takes(1, 2), a.completing(sessionNames, approvalIDs)
	reason := cmd.Flags().String("reason", "", "why; it is kept in the journal, and the model is told the reason of a denial")
	return a.verb(a.printing(cmd), func(ctx context.Context, c *client.Client, args []string) error {
		s := c.Session(args[0])
		if len(args) == 1 {
			return a.listPending(ctx, s)
		}
		outcome, err := decide(ctx, s, args[1], *reason)
		if err != nil {
			return err
		}
		return a.done(ctx, s, "call "+args[1]+" "+outcome)
	})
}

// listPending always fails. A decision with no id could fall on a call that the user has not seen.
func (a *app) listPending(ctx context.Context, s *client.Session) error {
	session, err := s.Get(ctx)
	if err != nil {
		return err
	}
	calls, err := new(withheld.Calls).Pending(ctx, s, session)
	if err != nil {
		return err
	} else if len(calls) == 0 {
		return fmt.Errorf("a call that waits for approval was %w in session %q", client.ErrNotFound, s.Name())
	}
	for _, pending := range calls {
		a.note("%s", strings.Join(append(pendingCall(render.Style{}, pending), a.howToDecide(render.Style{}, s.Name(), pending.ID)...), "\n"))
	}
	return usagef("nothing was decided: give the call's id")
}
