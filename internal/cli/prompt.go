package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"parley.dev/parley/internal/bom"
	"parley.dev/parley/internal/bounds"
	"parley.dev/parley/internal/cli/screen"
)

// maxPromptBytes is the API's limit on a prompt's characters, so any prompt within it is taken.
const maxPromptBytes = 256 << 10

const promptHelp = `The prompt is the argument, a file (-f) or standard input. With an argument and -f, the file follows
the argument. A file is UTF-8, or UTF-16 with a byte order mark. The limit is 256 KiB.`

// prompt joins the argument, if there is one, and the file.
func (a *app) prompt(ctx context.Context, args []string, file string) (string, error) {
	if len(args) == 0 && file == "" && screen.IsTerminal(a.in) {
		return "", errNoPrompt
	}
	if file == "" && (len(args) == 0 || args[0] == "-") {
		args, file = nil, "-"
	}
	if file != "" {
		text, err := a.promptFile(ctx, file)
		if err != nil {
			return "", err
		}
		args = append(args[:len(args):len(args)], text)
	}
	prompt := strings.Join(args, "\n\n")
	if len(prompt) > maxPromptBytes {
		return "", errLongPrompt
	} else if strings.TrimSpace(prompt) == "" {
		return "", errEmptyPrompt
	}
	// The client checks these too, but only after run has created a session.
	if err := cmp.Or(bounds.CheckText(prompt), bounds.CheckPromptSize(prompt)); err != nil {
		return "", usagef("the prompt %w", err)
	}
	return prompt, nil
}

var (
	errNoPrompt    = usagef("there is no prompt: give it as an argument, with -f, or on standard input")
	errEmptyPrompt = usagef("the prompt is empty")
	errLongPrompt  = usagef("the prompt is longer than the limit of %d KiB", maxPromptBytes>>10)
)

func (a *app) promptFile(ctx context.Context, name string) (string, error) {
	in, err := a.open(ctx, name)
	if err != nil {
		return "", usagef("reading the prompt: %w", err)
	}
	defer in.Close()
	return readPrompt(in)
}

func readPrompt(in io.Reader) (string, error) {
	// Dropping carriage returns can halve the size.
	data, err := io.ReadAll(io.LimitReader(bom.NewReader(in), 2*maxPromptBytes+1))
	if err != nil {
		return "", fmt.Errorf("reading the prompt: %w", err)
	} else if len(data) > 2*maxPromptBytes {
		return "", errLongPrompt
	}
	text := strings.TrimRight(strings.ReplaceAll(string(data), "\r\n", "\n"), "\n")
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", usagef("line %d of the prompt is not UTF-8 text: save it as UTF-8, or as UTF-16 with a byte order mark", i+1)
		}
	}
	return text, nil
}

// open opens a file, or with "-" standard input. A read that blocks ends when the context does.
func (a *app) open(ctx context.Context, name string) (io.ReadCloser, error) {
	in := io.NopCloser(a.in)
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		in = file
	}
	reader, writer := io.Pipe()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(context.Cause(ctx)) })
	go func() {
		defer stop()
		defer in.Close()
		_, err := io.Copy(writer, in)
		writer.CloseWithError(err)
	}()
	return reader, nil
}
