package cli

import (
	"context"
	"errors"
	"os"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/outgoing"
	"parley.dev/parley/internal/cli/render"
	"parley.dev/parley/internal/cli/withheld"
)

const attachHelp = `--attach gives the agent a file with the prompt: an image, a PDF, text or any other. A turn takes up to
32 files of up to 32 MiB each. With attachments, the prompt may be left out. For a folder, use cp.`

// draft is a turn whose files have yet to be uploaded.
type draft struct {
	v1alpha1.Turn
	files outgoing.Files
}

// uploadError is the failure of a turn that was never sent.
type uploadError struct{ error }

func (e uploadError) Unwrap() error { return e.error }

// attachedFiles checks the files of --attach, and reads those that are pipes.
func (a *app) attachedFiles(ctx context.Context, paths []string) (files outgoing.Files, err error) {
	for i, path := range paths {
		switch {
		case a.isStdin(path) && slices.ContainsFunc(paths[:i], a.isStdin):
			return nil, usagef("standard input can be attached only once")
		case path == "-":
			err = files.AddStream("stdin", a.in)
		default:
			err = files.Add(path)
		}
		if errors.Is(err, outgoing.ErrFolder) {
			return nil, usagef("%w. Attach an archive of it, or copy it into a session's workspace: %s", err,
				a.command("cp", quote(path), "SESSION:"))
		} else if err != nil {
			return nil, usagef("--attach: %w", err)
		}
	}
	if err = files.ReadPipes(ctx); err != nil && ctx.Err() == nil {
		return nil, usagef("--attach: %w", err)
	}
	return files, err
}

// isStdin also knows standard input by a name such as /dev/stdin, if reading that would use it up.
func (a *app) isStdin(path string) bool {
	named, err := os.Stat(path)
	if path == "-" || err != nil || named.Mode().IsRegular() {
		return path == "-"
	}
	stdin, err := a.in.Stat()
	return err == nil && os.SameFile(named, stdin)
}

// upload returns a turn's attachments. A turn that the session already lists needs no upload, so that repeating it
// also works when the session is closed or suspended.
func (p *progress) upload(ctx context.Context, s *client.Session, turn *draft) ([]v1alpha1.Attachment, error) {
	if len(turn.files) == 0 {
		return nil, nil
	}
	if turn.Name != "" {
		session, err := s.Get(ctx)
		if err != nil {
			return nil, err
		} else if session.Status.Turn(turn.Name) != nil {
			return turn.files.Entries()
		}
	}
	p.setUploading("Uploading " + render.Count(len(turn.files), "attachment"))
	defer p.setUploading("")
	attachments, err := turn.files.Upload(ctx, s)
	if errors.Is(err, client.ErrUnavailable) {
		return nil, stallBehind(ctx, s, err)
	}
	return attachments, err
}

// stallBehind returns the stall that explains why a session's pod did not answer, or else the error as it is.
func stallBehind(ctx context.Context, s *client.Session, unavailable error) error {
	session, err := s.Get(ctx)
	if err != nil || !meta.IsStatusConditionTrue(session.Status.Conditions, v1alpha1.ConditionStalled) {
		return unavailable
	}
	stall := meta.FindStatusCondition(withheld.Stall(ctx, s, session).Status.Conditions, v1alpha1.ConditionStalled)
	return &client.StalledError{Session: s.Name(), Reason: stall.Reason, Message: stall.Message}
}

func (p *progress) setUploading(what string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.uploading = what
}
