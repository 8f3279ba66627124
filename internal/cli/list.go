package cli

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/render"
	"parley.dev/parley/internal/cli/safe"
	"parley.dev/parley/internal/cli/withheld"
)

// emptyCell keeps a row's words in their columns, for awk.
const emptyCell = "-"

func (a *app) list() *cobra.Command {
	cmd := a.printing(&cobra.Command{
		Use:   "list",
		Short: "List sessions, and say why any is stalled",
		Long: `List sessions, your own first, with the stop reason of each one's last turn, what it has spent and its owner.
If any is stalled, a last column gives the cause and the fix. It wakes no session.`,
		Example: `  kubectl parley list
  kubectl parley list --mine
  kubectl parley list -A --agent coder -l team=payments
  kubectl parley list -o json | jq -r '.items[].metadata.name'`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	})
	var options client.ListOptions
	cmd.Flags().BoolVarP(&options.AllNamespaces, "all-namespaces", "A", false, "list the sessions of every namespace")
	cmd.Flags().FuncP("selector", "l", "list only the sessions whose labels match this `selector`, such as team=payments",
		func(selector string) error {
			options.LabelSelector = selector
			_, err := labels.Parse(selector)
			return err
		})
	cmd.Flags().StringVar(&options.Agent, "agent", "", "list only the sessions of this agent")
	mine := cmd.Flags().Bool("mine", false, "list only the sessions that you own")
	completeFlag(cmd, "selector", cobra.NoFileCompletions)
	completeFlag(cmd, "agent", a.from(agentNames))
	return a.verb(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		// A caller whose name is not known still gets the list, in the server's order.
		caller, err := c.WhoAmI(ctx)
		if *mine && err != nil {
			return err
		} else if *mine {
			options.Owner = caller
		}
		sessions := c.ListSessions(ctx, options)
		if a.output != "" {
			return a.printSessions(sessions)
		}
		rows, err := sessionTable(a.withStalls(ctx, sessions), caller, options.AllNamespaces, time.Now())
		switch {
		case err != nil:
			return err
		case len(rows) > 1:
			return printTable(a.out, rows)
		case options.AllNamespaces:
			a.note("No sessions found.")
		default:
			a.note("No sessions found in namespace %s.", c.Namespace())
		}
		return nil
	})
}

type sessionSeq = iter.Seq2[*v1alpha1.AgentSession, error]

// withStalls adds the causes that the status of private sessions withholds.
func (a *app) withStalls(ctx context.Context, sessions sessionSeq) sessionSeq {
	return func(yield func(*v1alpha1.AgentSession, error) bool) {
		for session, err := range sessions {
			if err == nil && stallText(session) != "" {
				if c, failed := a.connectTo(session.Namespace); failed == nil {
					session = withheld.Stall(ctx, c.Session(session.Name), session)
				}
			}
			if !yield(session, err) {
				return
			}
		}
	}
}

func (a *app) printSessions(sessions sessionSeq) error {
	list := &v1alpha1.AgentSessionList{Items: []v1alpha1.AgentSession{}}
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("AgentSessionList"))
	for session, err := range sessions {
		if err != nil {
			return err
		}
		session.ManagedFields = nil
		list.Items = append(list.Items, *session)
	}
	return printValue(a, list)
}

// sessionTable returns a header and a row for each session, the caller's own first. It keeps no session, so a long list takes
// little memory.
func sessionTable(sessions sessionSeq, caller string, withNamespace bool, now time.Time) ([][]string, error) {
	rows := [][]string{{"NAMESPACE", "NAME", "AGENT", "PHASE", "LAST-TURN", "TURNS", "TOKENS", "COST", "AGE", "OWNER", "STALLED"}}
	var others [][]string
	anyStalled := false
	for session, err := range sessions {
		if err != nil {
			return nil, err
		}
		if session.Private() && session.Spec.Owner == caller {
			rows = append(rows, sessionRow(session, now))
		} else {
			others = append(others, sessionRow(session, now))
		}
		anyStalled = anyStalled || stallText(session) != ""
	}
	rows = append(rows, others...)
	for i := range rows {
		if !anyStalled {
			rows[i] = rows[i][:len(rows[i])-1]
		}
		if !withNamespace {
			rows[i] = rows[i][1:]
		}
	}
	return rows, nil
}

func sessionRow(session *v1alpha1.AgentSession, now time.Time) []string {
	status := &session.Status
	usage := cmp.Or(status.Usage, &v1alpha1.Usage{})
	return cells(
		session.Namespace, session.Name, session.Spec.AgentRef.Name, phaseText(session),
		lastStopReason(status), strconv.FormatInt(status.TurnCount, 10), strconv.FormatInt(usage.TotalTokens, 10), cmp.Or(usage.Cost, "0"),
		duration.HumanDuration(now.Sub(session.CreationTimestamp.Time)), session.Spec.Owner, stallText(session),
	)
}

// phaseText has no space, so that it stays one column for awk.
func phaseText(session *v1alpha1.AgentSession) string {
	phase := string(cmp.Or(session.Status.Phase, v1alpha1.SessionPending))
	if state := render.Hibernation(session); state != "" {
		return phase + "," + state
	}
	return phase
}

// cells makes a row of a table from texts that may hold anything.
func cells(row ...string) []string {
	for i, cell := range row {
		row[i] = cmp.Or(safe.Line(cell), emptyCell)
	}
	return row
}

// lastStopReason is that of the latest turn that has finished, or "".
func lastStopReason(status *v1alpha1.AgentSessionStatus) string {
	for _, turn := range slices.Backward(status.Turns) {
		if turn.Phase.Finished() {
			return string(turn.StopReason)
		}
	}
	return ""
}

// stallText says on one line why a session is stalled, or returns "".
func stallText(session *v1alpha1.AgentSession) string {
	stall := meta.FindStatusCondition(session.Status.Conditions, v1alpha1.ConditionStalled)
	if stall == nil || stall.Status != metav1.ConditionTrue {
		return ""
	}
	return stall.Reason + ": " + strings.Join(strings.Fields(stall.Message), " ")
}
