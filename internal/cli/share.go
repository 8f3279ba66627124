package cli

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/render"
	"parley.dev/parley/internal/cli/safe"
)

func (a *app) share() *cobra.Command {
	cmd := a.printing(&cobra.Command{
		Use:   "share SESSION [NAME...]",
		Short: "Share a private session with users and groups, or list them",
		Long: `Share a private session with users and groups, and print all that it is shared with, one on each line.
With no name, only print them. A name is a user's or a group's, as kubectl auth whoami shows it.

They can then do all that the owner can, except to share the session on. The owner's memory is not
shared: adding a name removes the owner's personal memory scope from the session.`,
		Example: `  kubectl parley share fix-login bob@example.com team-payments
  kubectl parley share fix-login --remove bob@example.com
  kubectl parley share fix-login`,
		Args: takes(1, math.MaxInt), ValidArgsFunction: a.completing(sessionNames),
	})
	var options client.ShareOptions
	// A name may hold a comma, as a certificate's subject does.
	cmd.Flags().StringArrayVar(&options.Remove, "remove", nil, "stop sharing with this `name`; repeat it for more")
	cmd.Flags().BoolVar(&options.KeepMemoryScope, "keep-memory-scope", false,
		"keep the owner's personal memory scope, so that the others can read the session and cannot send to it")
	completeFlag(cmd, "remove", a.from(func(ctx context.Context, c *client.Client, args []string) []string {
		return safeLines(sessionOf(ctx, c, args).Spec.SharedWith)
	}))
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		options.Add = args[1:]
		session, err := a.applyShare(ctx, c.Session(args[0]), options)
		if err != nil {
			return err
		}
		switch {
		case a.output != "":
			session.ManagedFields = nil
			return printValue(a, session)
		case !session.Private():
			a.note("Session %s has no owner, so its whole namespace can use it.", session.Name)
		case len(session.Spec.SharedWith) == 0:
			a.note("Session %s is private to %s, and is shared with nobody.", session.Name, safe.Line(session.Spec.Owner))
		}
		return a.printLines(func(render.Style) []string { return safeLines(session.Spec.SharedWith) })
	})
}

// applyShare makes the change, if any was asked for, and returns the session.
func (a *app) applyShare(ctx context.Context, s *client.Session, options client.ShareOptions) (*v1alpha1.AgentSession, error) {
	if len(options.Add) == 0 && len(options.Remove) == 0 {
		return s.Get(ctx)
	}
	result, err := s.Share(ctx, options)
	if err != nil {
		return nil, err
	}
	if scope := result.RemovedMemoryScope; scope != "" {
		a.note("The memory scope %q is personal, so it was removed from the session. The memory itself is unchanged.", scope)
	} else if scope := result.Session.Spec.MemoryScope; scope != "" && len(options.Add) > 0 {
		a.note("The session keeps the memory scope %q. Only those who may use that scope can send to it.", scope)
	}
	return result.Session, nil
}

func safeLines(texts []string) (lines []string) {
	for _, text := range texts {
		lines = append(lines, safe.Line(text))
	}
	return lines
}
