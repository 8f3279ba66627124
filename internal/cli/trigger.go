package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/bom"
	"parley.dev/parley/internal/cli/safe"
	"parley.dev/parley/internal/event"
)

func (a *app) trigger() *cobra.Command {
	cmd := a.printing(&cobra.Command{
		Use:   "trigger NAME",
		Short: "Run a trigger now, or show what an event would do",
		Long: `Run an AgentTrigger now, wait for the run's end, and print its session and its outcome.
Ctrl-C and --timeout end only the wait.

--dry-run prints the prompt that would be sent, or why the event would be skipped. It changes nothing.

` + exitHelp,
		Example: `  kubectl parley trigger nightly
  kubectl parley trigger alerts --payload alert.json --dry-run
  kubectl parley trigger deploys --payload - --header "X-Event-Type: rollback" --dry-run < deploy.json`,
		Args: takes(1, 1), ValidArgsFunction: a.completing(triggerNames),
	})
	file := cmd.Flags().String("payload", "", "read an event's JSON body from this `file`, or with - from standard input")
	headers := cmd.Flags().StringArray("header", nil, "with --dry-run, give the event this `'Name: value'`; repeat it for more")
	dryRun := cmd.Flags().Bool("dry-run", false, "show what would run, and change nothing")
	wait := cmd.Flags().Bool("wait", true, "wait for the run's end; with --wait=false, print its name and return")
	completeFlag(cmd, "payload", cobra.FixedCompletions([]string{"json"}, cobra.ShellCompDirectiveFilterFileExt))
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) (err error) {
		if len(*headers) > 0 && !*dryRun {
			return usagef("--header goes only with --dry-run: a run by hand has no headers")
		}
		var payload []byte
		if cmd.Flags().Changed("payload") {
			if payload, err = a.payload(ctx, *file); err != nil {
				return err
			}
		}
		if *dryRun {
			return a.previewTrigger(ctx, c, args[0], *headers, payload)
		}
		run, err := c.RunTrigger(ctx, args[0], payload)
		if err != nil {
			return err
		}
		if !*wait {
			return a.printRun(run, run.Name)
		}
		a.note("run %s created", run.Name)
		return a.followRun(ctx, c, run.Name)
	})
}

func (a *app) payload(ctx context.Context, name string) ([]byte, error) {
	in, err := a.open(ctx, name)
	if err != nil {
		return nil, usagef("reading the payload: %w", err)
	}
	defer in.Close()
	switch payload, err := io.ReadAll(io.LimitReader(bom.NewReader(in), event.MaxBodyBytes+1)); {
	case err != nil:
		return nil, fmt.Errorf("reading the payload: %w", err)
	case len(payload) > event.MaxBodyBytes:
		return nil, usagef("the payload is longer than the limit of %d MiB", event.MaxBodyBytes>>20)
	case len(bytes.TrimSpace(payload)) == 0:
		return nil, usagef("the payload is empty")
	default:
		return payload, nil
	}
}

// followRun shows each step of a run on standard error, and then its outcome.
func (a *app) followRun(ctx context.Context, c *client.Client, name string) error {
	shown := ""
	for run, err := range c.WatchTriggerRun(ctx, name) {
		switch {
		case err != nil && ctx.Err() != nil:
			return fmt.Errorf("%w: run %s was not cancelled", err, name)
		case err != nil:
			return err
		case run.Status.Phase.Finished():
			return a.concludeRun(run)
		}
		if step := describeRun(&run.Status.RunOutcome); step != shown {
			shown = step
			a.note("%s", safe.Line(step))
		}
	}
	return nil
}

func describeRun(outcome *v1alpha1.RunOutcome) string {
	if outcome.Phase == "" {
		return "waiting for the trigger program"
	}
	return strings.ToLower(string(outcome.Phase)) + runDetails(outcome)
}

func runDetails(outcome *v1alpha1.RunOutcome) (details string) {
	if outcome.Session != "" {
		details += " in session " + outcome.Session
	}
	if outcome.Reason != "" && outcome.Phase != v1alpha1.RunSucceeded {
		details += " (" + outcome.Reason + ")"
	}
	if outcome.Message != "" {
		details += ": " + outcome.Message
	}
	return details
}

func (a *app) concludeRun(run *v1alpha1.AgentTriggerRun) error {
	outcome := &run.Status.RunOutcome
	if outcome.Session != "" && outcome.Turn != "" {
		a.note("To read it: %s", a.command("logs", outcome.Session, "--turn", outcome.Turn))
	}
	if outcome.Phase == v1alpha1.RunSucceeded {
		return a.printRun(run, "run "+run.Name+" "+describeRun(outcome))
	}
	kind := errRunFailed
	if outcome.Phase == v1alpha1.RunSkipped {
		kind = errSkipped
	}
	return errors.Join(fmt.Errorf("run %s %w%s", run.Name, kind, runDetails(outcome)), a.printRun(run, ""))
}

// printRun prints the line, if there is one, or with -o the whole run.
func (a *app) printRun(run *v1alpha1.AgentTriggerRun, line string) (err error) {
	if a.output != "" {
		run.ManagedFields, run.Spec.Work = nil, nil
		return printValue(a, run)
	}
	if line != "" {
		_, err = fmt.Fprintln(a.out, safe.Line(line))
	}
	return err
}
