package cli

import (
	"github.com/spf13/cobra"

	"parley.dev/parley/client"
)

func (a *app) suspend() *cobra.Command {
	return a.simple(&cobra.Command{
		Use:     "suspend SESSION",
		Short:   "Have a session give up its pod",
		Long:    "Have a session give up its pod. A running turn pauses, and nothing runs until it is resumed.",
		Example: "  kubectl parley suspend fix-login",
	}, (*client.Session).Suspend, "suspended")
}
