package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/render"
	"parley.dev/parley/internal/cli/safe"
	"parley.dev/parley/internal/cli/withheld"
)

// completionTime keeps a cluster that is down from hanging the shell.
const completionTime = 5 * time.Second

// source lists the values that an argument may have, given those before it. nil stands for local files.
type source func(ctx context.Context, c *client.Client, args []string) []string

// completing completes each argument from its own source.
func (a *app) completing(sources ...source) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		switch {
		case len(args) >= len(sources):
			return nil, cobra.ShellCompDirectiveNoFileComp
		case sources[len(args)] == nil:
			return nil, cobra.ShellCompDirectiveDefault
		}
		return a.from(sources[len(args)])(cmd, args, typed)
	}
}

func (a *app) from(list source) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		c, err := a.connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTime)
		defer cancel()
		return matching(list(ctx, c, args), typed)
	}
}

func matching(values []string, typed string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(values, func(value string) bool { return !strings.HasPrefix(value, typed) }), cobra.ShellCompDirectiveNoFileComp
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err)
	}
}

func described(value, description string) string {
	return cobra.CompletionWithDesc(safe.Line(value), safe.Line(description))
}

func agentNames(ctx context.Context, c *client.Client, _ []string) (values []string) {
	if agents, err := c.Agents(ctx); err == nil {
		for i := range agents.Items {
			values = append(values, described(agents.Items[i].Name, "agent"))
		}
	}
	return values
}

func sessionNames(ctx context.Context, c *client.Client, _ []string) (values []string) {
	if sessions, err := c.Sessions(ctx); err == nil {
		for i := range sessions.Items {
			session := &sessions.Items[i]
			values = append(values, described(session.Name, string(session.Status.Phase)+" session of "+session.Spec.AgentRef.Name))
		}
	}
	return values
}

func triggerNames(ctx context.Context, c *client.Client, _ []string) (values []string) {
	if triggers, err := c.Triggers(ctx); err == nil {
		for i := range triggers.Items {
			values = append(values, described(triggers.Items[i].Name, "trigger of "+triggers.Items[i].Spec.Session.AgentRef.Name))
		}
	}
	return values
}

func providersOf(ctx context.Context, c *client.Client, name string) (values []string) {
	if agent, err := c.Agent(ctx, name); err == nil {
		for i := range agent.Spec.Providers {
			values = append(values, described(agent.Spec.Providers[i].Name, agent.Spec.Providers[i].Model))
		}
	}
	return values
}

// sessionOf returns the session that the first argument names, or an empty one.
func sessionOf(ctx context.Context, c *client.Client, args []string) *v1alpha1.AgentSession {
	if len(args) > 0 {
		if session, err := c.Session(args[0]).Get(ctx); err == nil {
			return session
		}
	}
	return &v1alpha1.AgentSession{}
}

func turnNames(wanted func(v1alpha1.TurnPhase) bool) source {
	return func(ctx context.Context, c *client.Client, args []string) (values []string) {
		turns := sessionOf(ctx, c, args).Status.Turns
		for i := range turns {
			if wanted(turns[i].Phase) {
				values = append(values, described(turns[i].Name, string(turns[i].Phase)))
			}
		}
		return values
	}
}

func approvalIDs(ctx context.Context, c *client.Client, args []string) (values []string) {
	session := sessionOf(ctx, c, args)
	calls := session.Status.PendingApprovals
	// Reading the calls would give a pod to a session that has none.
	if session.Status.PodName != "" {
		calls, _ = new(withheld.Calls).Pending(ctx, c.Session(session.Name), session) // completion shows no errors
	}
	for _, pending := range calls {
		values = append(values, described(pending.ID, render.Style{}.Marked(pending.Delegate, []string{pending.Tool})[0]))
	}
	return values
}

func delegateIDs(ctx context.Context, c *client.Client, args []string) (values []string) {
	// Reading the summary would give a pod to a session that has none.
	session := sessionOf(ctx, c, args)
	if session.Status.PodName == "" {
		return nil
	}
	summary, err := c.Session(session.Name).Summary(ctx)
	if err != nil {
		return nil
	}
	for _, child := range summary.Delegates {
		values = append(values, described(child.ID, child.Label))
	}
	return values
}

func (a *app) contexts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	config, _ := a.kube.ToRawKubeConfigLoader().RawConfig() // an unreadable one has no contexts
	return matching(slices.Sorted(maps.Keys(config.Contexts)), typed)
}

func (a *app) namespaces(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.from(func(ctx context.Context, _ *client.Client, _ []string) (values []string) {
		config, _ := a.kube.ToRESTConfig() // it has just been read for the client
		objects, err := metadata.NewForConfig(config)
		if err != nil {
			return nil
		}
		if list, err := objects.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}).List(ctx,
			metav1.ListOptions{}); err == nil {
			for i := range list.Items {
				values = append(values, list.Items[i].Name)
			}
		}
		return values
	})(cmd, args, typed)
}
