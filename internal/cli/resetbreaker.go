package cli

import (
	"github.com/spf13/cobra"

	"parley.dev/parley/client"
)

func (a *app) resetBreaker() *cobra.Command {
	return a.simple(&cobra.Command{
		Use:     "reset-breaker SESSION",
		Short:   "Close a session's breaker",
		Long:    "Close a session's breaker. It also ends its providers' cooldowns.",
		Example: "  kubectl parley reset-breaker fix-login",
	}, (*client.Session).ResetBreaker, "had its breaker reset")
}
