package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

func (a *app) switchAgent() *cobra.Command {
	cmd := a.printing(&cobra.Command{
		Use:   "switch SESSION [AGENT]",
		Short: "Give a session another agent or model",
		Long: `Give a session another agent or model. The history and the files stay.

An unknown agent or provider is refused before anything changes, and so is a switch while a different
one is in progress. The switch waits for a running turn. If it fails or is interrupted, the spec is put
back. A switch that needs another pod ends the old agent's background processes, even if it then fails.`,
		Example: `  kubectl parley switch fix-login reviewer
  kubectl parley switch fix-login --providers local,openai`,
		Args: takes(1, 2), ValidArgsFunction: a.completing(sessionNames, agentNames),
	})
	providers := cmd.Flags().StringSlice("providers", nil, "which of the agent's providers to use, in order (default: all)")
	completeFlag(cmd, "providers", a.from(func(ctx context.Context, c *client.Client, args []string) []string {
		if len(args) > 1 {
			return providersOf(ctx, c, args[1])
		}
		return providersOf(ctx, c, sessionOf(ctx, c, args).Spec.AgentRef.Name)
	}))
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		s, agent := c.Session(args[0]), strings.Join(args[1:], "")
		if agent == "" && !cmd.Flags().Changed("providers") {
			return usagef("name an agent, or choose providers with --providers")
		}
		stop := a.narrate(ctx, s, bindingProgress)
		err := s.Switch(ctx, agent, *providers...)
		stop()
		if err != nil {
			return err
		}
		// The switch is done, so a timeout that passes now must not report a failure.
		ctx, cancel := cleanupContext(ctx)
		defer cancel()
		session, err := s.Get(ctx)
		if err != nil {
			return err
		}
		line := fmt.Sprintf("session %s switched to agent %s", s.Name(), session.Spec.AgentRef.Name)
		if provider := session.Status.Provider; provider != nil {
			line += fmt.Sprintf(", on %s (%s)", provider.Name, provider.Model)
		}
		return a.done(ctx, s, line)
	})
}

// bindingProgress says what a switch waits for, or returns "".
func bindingProgress(session *v1alpha1.AgentSession) string {
	if progress := client.WakeProgress(session); progress != "" {
		return progress
	}
	if bound := meta.FindStatusCondition(session.Status.Conditions, v1alpha1.ConditionAgentBound); bound != nil &&
		bound.Status != metav1.ConditionTrue {
		return bound.Message
	}
	return ""
}
