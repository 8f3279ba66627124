package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/safe"
)

const turnHelp = promptHelp + `

On a terminal the answer is rendered as it streams. A pipe or a file gets the final answer only, once,
and nothing if the turn did not complete. Progress goes to standard error. Ctrl-C and --timeout cancel
the turn.

` + exitHelp

// turnFlags are the flags of a verb that sends one prompt.
type turnFlags struct {
	file, name    string
	quiet, stream bool
}

func (f *turnFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.file, "file", "f", "", "read the prompt from this file, or with - from standard input")
	cmd.Flags().StringVar(&f.name, "turn", "", "the turn's name; a name runs at most once in a session (default: random)")
	cmd.Flags().BoolVarP(&f.quiet, "quiet", "q", false, "show no progress, only errors and calls that wait for approval")
	cmd.Flags().BoolVar(&f.stream, "stream", false, "write the model's words to a pipe as they come, even those that are not the answer")
	cmd.MarkFlagsMutuallyExclusive("stream", "output")
}

// turnResult is what -o prints.
type turnResult struct {
	Session string `json:"session"`
	*live.Turn
}

// converse sends a prompt, shows its progress, and prints the answer.
func (a *app) converse(ctx context.Context, s *client.Session, prompt string, flags *turnFlags) error {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	p := a.newProgress(ctx, s, flags, abandon)
	result, err := p.turn(ctx, s, v1alpha1.Turn{Name: flags.name, Prompt: prompt})
	if failed := p.stop(); failed != nil && !errors.Is(err, failed) {
		return errors.Join(err, failed)
	}
	switch {
	case result != nil && a.output != "":
		return errors.Join(err, printValue(a, turnResult{s.Name(), result}))
	case err != nil || p.streamed || result.Output == "":
		return err
	}
	_, err = fmt.Fprintln(a.out, strings.TrimSuffix(safe.Text(result.Output), "\n"))
	return err
}

// turn takes a turn to its end. It leaves none running that nobody waits for.
func (p *progress) turn(ctx context.Context, s *client.Session, entry v1alpha1.Turn) (*live.Turn, error) {
	turn, err := s.Send(ctx, entry)
	if err != nil {
		// The client has cancelled a turn that has no name.
		if entry.Name != "" && (ctx.Err() != nil || is[*client.StalledError](err)) {
			cleanUp, cancel := cleaningUp(ctx)
			defer cancel()
			_ = s.Turn(entry.Name).Cancel(cleanUp) // it may never have been written
		}
		return nil, err
	}
	p.accepted(turn.Name())
	result, err := turn.Stream(ctx, p.event)
	if result == nil && ctx.Err() == nil && !is[*client.StalledError](err) {
		p.blind(err)
		result, err = turn.Wait(ctx)
	}
	if result != nil || ctx.Err() == nil && !is[*client.StalledError](err) {
		return result, err
	}

	cleanUp, cancel := cleaningUp(ctx)
	defer cancel()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if failed := turn.Cancel(cleanUp); failed != nil {
		return nil, fmt.Errorf("%w, and turn %q could not be cancelled: %w", err, turn.Name(), failed)
	}
	if ctx.Err() != nil && !p.cancelling() {
		result, _ = turn.Wait(cleanUp) // the cancel stands, whether or not it is seen to take effect
	}
	if result != nil && result.Phase != string(v1alpha1.TurnCancelled) {
		return result, fmt.Errorf("%w, as turn %q ended", err, turn.Name())
	}
	return result, fmt.Errorf("%w: turn %q was cancelled", err, turn.Name())
}
