package cli

import (
	"context"

	"github.com/spf13/cobra"

	"parley.dev/parley/client"
)

func (a *app) deny() *cobra.Command {
	return a.deciding(&cobra.Command{
		Use:   "deny SESSION [ID]",
		Short: "Refuse a tool call that waits for approval",
		Long: "Refuse a tool call that waits for approval. The model is told, and the turn goes on.\n" +
			"With no ID, show the calls that wait, and decide nothing.",
		Example: `  kubectl parley deny fix-login k3v9x2m7q1 --reason "Do not push."`,
	}, func(ctx context.Context, s *client.Session, id, reason string) (string, error) {
		return "denied", s.Deny(ctx, id, reason)
	})
}
