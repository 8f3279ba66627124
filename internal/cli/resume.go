package cli

import (
	"github.com/spf13/cobra"

	"parley.dev/parley/client"
)

func (a *app) resume() *cobra.Command {
	return a.simple(&cobra.Command{
		Use:     "resume SESSION",
		Short:   "Let a suspended session go on",
		Long:    "Let a suspended session go on. A paused turn continues where it was.",
		Example: "  kubectl parley resume fix-login",
	}, (*client.Session).Resume, "resumed")
}
