package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/outgoing"
	"parley.dev/parley/internal/cli/safe"
)

const turnHelp = promptHelp + "\n\n" + attachHelp + `

On a terminal the answer is rendered as it streams. A pipe or a file gets the final answer only, once,
and nothing if the turn did not complete. Progress goes to standard error. Ctrl-C and --timeout cancel
the turn.

With --schema, standard output is exactly the answer's JSON object. If the turn fails, what the model
wrote goes to standard error.

` + exitHelp

// turnFlags are the flags of a verb that sends one prompt.
type turnFlags struct {
	attach               []string
	file, name, schema   string
	quiet, stream, steer bool
}

func (f *turnFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.file, "file", "f", "", "read the prompt from this file, or with - from standard input")
	cmd.Flags().StringArrayVar(&f.attach, "attach", nil, "attach this `file`, or with - standard input; repeat it for more files")
	cmd.Flags().StringVar(&f.name, "turn", "", "the turn's name; a name runs at most once in a session (default: random)")
	cmd.Flags().BoolVarP(&f.quiet, "quiet", "q", false, "show no progress, only errors and calls that wait for approval")
	cmd.Flags().BoolVar(&f.stream, "stream", false, "write the model's words to a pipe as they come, even those that are not the answer")
	cmd.Flags().StringVar(&f.schema, "schema", "", "hold the answer to the JSON Schema in this JSON or YAML file, and print only its object")
	cmd.MarkFlagsMutuallyExclusive("stream", "output")
	cmd.MarkFlagsMutuallyExclusive("stream", "schema")
	completeFlag(cmd, "schema", cobra.FixedCompletions([]string{"json", "yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt))
}

// entry reads what the turn is made of.
func (a *app) entry(ctx context.Context, args []string, flags *turnFlags) (entry *draft, err error) {
	entry = &draft{}
	entry.Name, entry.Steer = flags.name, flags.steer
	if entry.Steer && entry.Name == "" {
		// The client cancels a turn with no name if its send fails, which could stop the turn that it has joined.
		entry.Name = outgoing.TurnName()
	}
	if flags.schema != "" {
		if entry.OutputSchema, err = a.schema(ctx, flags.schema); err != nil {
			return entry, err
		}
	}
	stdinAttached := slices.ContainsFunc(flags.attach, a.isStdin)
	if stdinAttached && (a.isStdin(flags.file) || slices.Contains(args, "-")) {
		return entry, usagef("standard input cannot be both the prompt and an attachment")
	}
	if entry.files, err = a.attachedFiles(ctx, flags.attach); err != nil {
		return entry, err
	}
	// Standard input is still read for a prompt, unless it has been attached.
	promptOptional := len(entry.files) > 0 && len(args) == 0 && flags.file == ""
	if promptOptional && stdinAttached {
		entry.Prompt = client.AttachmentsOnlyPrompt
		return entry, nil
	}
	entry.Prompt, err = a.prompt(ctx, args, flags.file)
	if promptOptional && (errors.Is(err, errNoPrompt) || errors.Is(err, errEmptyPrompt)) {
		entry.Prompt, err = client.AttachmentsOnlyPrompt, nil
	}
	return entry, err
}

// turnResult is what -o prints.
type turnResult struct {
	Session string `json:"session"`
	*live.Turn
}

// runPrompt sends a prompt, shows its progress, and prints the answer. It returns the result of a turn
// that has ended, with any error too.
func (a *app) runPrompt(ctx context.Context, s *client.Session, entry *draft, flags *turnFlags) (*live.Turn, error) {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	p := a.newProgress(ctx, s, flags, abandon)
	result, err := p.turn(ctx, s, entry)
	if failed := p.stop(); failed != nil && !errors.Is(err, failed) {
		return result, errors.Join(err, failed)
	}
	switch {
	case result == nil:
	case a.output != "":
		err = errors.Join(err, printValue(a, turnResult{s.Name(), result}))
	case entry.OutputSchema != nil && (err == nil || !result.Completed()):
		err = errors.Join(err, a.printStructured(result))
	case err == nil && !p.streamed && result.Output != "":
		_, err = fmt.Fprintln(a.out, strings.TrimSuffix(safe.Text(result.Output), "\n"))
	}
	return result, err
}

// turn takes a turn to its end. It leaves none running that nobody waits for, except a steer of another turn.
func (p *progress) turn(ctx context.Context, s *client.Session, entry *draft) (*live.Turn, error) {
	attachments, err := p.upload(ctx, s, entry)
	if err != nil {
		return nil, uploadError{err}
	}
	entry.Attachments = attachments
	turn, err := s.Send(ctx, entry.Turn)
	if err != nil {
		// The client has cancelled a turn that has no name.
		if entry.Name != "" && (ctx.Err() != nil || is[*client.StalledError](err)) {
			cleanUp, cancel := cleanupContext(ctx)
			defer cancel()
			if left := p.leaveSteer(cleanUp, s, entry.Name); left != "" {
				return nil, fmt.Errorf("%w: %s", err, left)
			}
			outgoing.Withdraw(cleanUp, s, entry.Name, err)
		}
		return nil, err
	}
	p.accepted(turn.Name())
	result, err := turn.Stream(ctx, p.event)
	if result == nil && ctx.Err() == nil && !is[*client.StalledError](err) && !errors.Is(err, client.ErrSuspended) {
		p.useStatusOnly(err)
		result, err = turn.Wait(ctx)
		p.concluded(result)
	}
	if result != nil || ctx.Err() == nil && !is[*client.StalledError](err) {
		return result, err
	}

	cleanUp, cancel := cleanupContext(ctx)
	defer cancel()
	if ctx.Err() != nil && !errors.Is(err, context.Cause(ctx)) {
		err = context.Cause(ctx)
	}
	if left := p.leaveSteer(cleanUp, s, turn.Name()); left != "" {
		return nil, fmt.Errorf("%w: %s", err, left)
	}
	heldUp := p.cancelling()
	if failed := turn.Cancel(cleanUp); failed != nil {
		return nil, fmt.Errorf("%w, and turn %q could not be cancelled: %w", err, turn.Name(), failed)
	}
	if ctx.Err() != nil && !heldUp {
		result, _ = turn.Wait(cleanUp) // the cancel stands, whether or not it is seen to take effect
	}
	if result != nil && result.Phase != string(v1alpha1.TurnCancelled) {
		return result, fmt.Errorf("%w, as turn %q ended", err, turn.Name())
	}
	return result, fmt.Errorf("%w: turn %q was cancelled", err, turn.Name())
}
