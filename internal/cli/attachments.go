package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"parley.dev/parley/api/live"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/render"
	"parley.dev/parley/internal/cli/safe"
)

// shortDigestLength is how many hex digits of a digest are listed, and the fewest that choose a file.
const shortDigestLength = 12

// attached is a file of a turn's prompt, or of a tool's result.
type attached struct {
	Turn string `json:"turn"`
	live.Attachment
}

func (f *attached) hex() string         { return strings.TrimPrefix(f.Digest, "sha256:") }
func (f *attached) shortDigest() string { return fmt.Sprintf("%.*s", shortDigestLength, f.hex()) }

func (a *app) attachments() *cobra.Command {
	cmd := a.printing(&cobra.Command{
		Use:   "attachments SESSION [NAME|DIGEST [TARGET]]",
		Short: "List a session's attachments, or fetch one",
		Long: `List the files that came with a session's prompts and tool results, or fetch one by its name or digest.

The file becomes TARGET, or goes into it if that is a folder. With no TARGET, or with -, it goes to
standard output.`,
		Example: `  kubectl parley attachments fix-login
  kubectl parley attachments fix-login shot.png .
  kubectl parley attachments fix-login 9f86d081884c | less`,
		Args: takes(1, 3), ValidArgsFunction: a.completing(sessionNames, attachmentNames, nil),
	})
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if len(args) > 1 && a.output != "" {
			return usagef("-o is for the list, and a file is written as it is")
		} else if slices.Contains(args, "") {
			return usagef("an argument is empty")
		}
		s := c.Session(args[0])
		files, err := attachmentsOf(ctx, s)
		if err != nil {
			return err
		} else if len(args) == 1 {
			return a.listAttachments(files)
		}
		file, err := chooseAttachment(files, args[1])
		if err != nil {
			return err
		}
		defer a.showWake(ctx, s)()
		return a.fetchAttachment(ctx, s, file, append(args[2:], "-")[0])
	})
}

func attachmentsOf(ctx context.Context, s *client.Session) ([]attached, error) {
	files := []attached{}
	for event, err := range s.Log(ctx, client.LogOptions{}) {
		if err != nil {
			return nil, err
		}
		for _, file := range event.Attachments {
			// Steered repeats the files of a steer's TurnAccepted. A file with no type was named and never uploaded.
			if event.Type != live.Steered && file.MediaType != "" {
				files = append(files, attached{event.Turn, file})
			}
		}
	}
	return files, nil
}

func (a *app) listAttachments(files []attached) error {
	if a.output != "" {
		return printValue(a, struct {
			Attachments []attached `json:"attachments"`
		}{files})
	} else if len(files) == 0 {
		a.note("The session has no attachments.")
		return nil
	}
	rows := [][]string{{"DIGEST", "TURN", "TYPE", "SIZE", "NAME"}}
	for _, file := range files {
		row := []string{file.shortDigest(), file.Turn, file.MediaType, render.Size(file.Size), file.Name}
		for i := range row {
			row[i] = safe.Line(row[i])
		}
		rows = append(rows, row)
	}
	return printTable(a.out, rows)
}

// chooseAttachment finds a file by its name, or by the start of its digest.
func chooseAttachment(files []attached, wanted string) (*attached, error) {
	var found *attached
	digits := strings.TrimPrefix(wanted, "sha256:")
	for _, file := range files {
		if file.Name != wanted && (len(digits) < shortDigestLength || !strings.HasPrefix(file.hex(), digits)) {
			continue
		}
		if found != nil && found.Digest != file.Digest {
			return nil, usagef("more than one attachment is %q: give a digest, such as %s or %s", wanted, found.shortDigest(), file.shortDigest())
		}
		found = &file
	}
	if found == nil {
		return nil, fmt.Errorf("attachment %q was %w", wanted, client.ErrNotFound)
	}
	return found, nil
}

func (a *app) fetchAttachment(ctx context.Context, s *client.Session, file *attached, target string) error {
	write := copyFrom(func() (io.ReadCloser, error) { return s.OpenAttachment(ctx, file.Digest) })
	if target == "-" {
		return a.printFile(write)
	}
	folder, err := openTargetFolder(target)
	if err != nil {
		return err
	} else if folder == nil {
		return save(target, 0o666, write)
	}
	defer folder.Close()
	if !isFileName(file.Name) {
		return usagef("%q is not a file's name on this system: give TARGET as a file", file.Name)
	}
	return saveIn(folder, file.Name, 0o666, write)
}

func attachmentNames(ctx context.Context, c *client.Client, args []string) (values []string) {
	// Reading the log would give a pod to a session that has none.
	session := sessionOf(ctx, c, args)
	if session.Status.PodName == "" {
		return nil
	}
	files, _ := attachmentsOf(ctx, c.Session(session.Name)) // completion shows no errors
	for _, file := range files {
		values = append(values, described(file.Name, file.MediaType))
	}
	return values
}
