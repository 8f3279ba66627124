package inbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/runtime"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/bounds"
	"parley.dev/parley/internal/protocol/conversation"
)

// schemaBytes is the limit of one turn's output schema.
const schemaBytes = 64 << 10

var namePattern = regexp.MustCompile(`^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`)

// Check refuses a turn that no session could take. It returns the turn as the API server would store it.
func Check(turn v1alpha1.Turn) (v1alpha1.Turn, error) {
	for _, name := range []string{turn.Name, turn.Agent} {
		if name != "" && !namePattern.MatchString(name) {
			return turn, fmt.Errorf("%.80q is no name: use up to 63 letters, digits, '-', '_' and '.', with a letter or a digit at each end", name)
		}
	}
	if err := bounds.CheckText(turn.Prompt); err != nil {
		return turn, fmt.Errorf("the prompt %w", err)
	}
	if strings.TrimSpace(turn.Prompt) == "" {
		return turn, errors.New("the prompt is empty")
	}
	if err := bounds.CheckPromptSize(turn.Prompt); err != nil {
		return turn, fmt.Errorf("the prompt %w", err)
	}
	if err := checkAttachments(turn.Attachments); err != nil {
		return turn, err
	}
	if err := checkModelSettings(&turn); err != nil {
		return turn, err
	}
	if turn.OutputSchema != nil {
		schema, err := checkSchema(&turn)
		if err != nil {
			return turn, err
		}
		turn.OutputSchema = &runtime.RawExtension{Raw: []byte(schema)}
	}
	return turn, nil
}

// checkSchema returns a turn's output schema in its canonical form.
func checkSchema(turn *v1alpha1.Turn) (string, error) {
	if turn.Steer {
		return "", errors.New("a steer shares the answer of the turn that it joins, so it takes no output schema")
	}
	if err := bounds.CheckJSONText(turn.Schema()); err != nil {
		return "", fmt.Errorf("the output schema %w", err)
	}
	schema := CanonicalSchema(turn)
	switch {
	case !strings.HasPrefix(schema, "{"):
		return "", errors.New("the output schema is not a JSON object")
	case len(schema) > schemaBytes:
		return "", fmt.Errorf("the output schema has %d bytes, and the limit is 64 KiB", len(schema))
	}
	return schema, nil
}

// CanonicalSchema is a turn's schema as the API server would write it, or "" if it has none that is JSON.
func CanonicalSchema(turn *v1alpha1.Turn) string {
	if turn.OutputSchema == nil {
		return ""
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&v1alpha1.Turn{OutputSchema: turn.OutputSchema})
	if err != nil {
		return ""
	}
	schema, _ := json.Marshal(fields["outputSchema"]) // it has just been read from JSON
	return string(schema)
}

// CheckAttachment refuses a file that no turn could have. A size that is not known may be negative.
func CheckAttachment(name string, size int64) error {
	if err := bounds.CheckText(name); err != nil {
		return fmt.Errorf("the attachment's name %w", err)
	}
	switch characters := utf8.RuneCountInString(name); {
	case name == "":
		return errors.New("the attachment has no name")
	case characters > live.MaxAttachmentNameCharacters:
		return fmt.Errorf("the name of attachment %.40q has %d characters, and the limit is %d",
			name, characters, live.MaxAttachmentNameCharacters)
	case name == "." || name == ".." || strings.ContainsFunc(name, func(r rune) bool { return r == '/' || r < ' ' || r == 0x7f }):
		return fmt.Errorf("%q cannot be an attachment's name: it must be a file's name, with no slash or control character", name)
	case size > live.MaxAttachmentBytes:
		return fmt.Errorf("attachment %q has %d bytes, and the limit is %d MiB", name, size, live.MaxAttachmentBytes>>20)
	}
	return nil
}

func checkAttachments(attachments []v1alpha1.Attachment) error {
	if len(attachments) > live.MaxAttachments {
		return fmt.Errorf("the turn has %d attachments, and the limit is %d", len(attachments), live.MaxAttachments)
	}
	for _, attachment := range attachments {
		if err := CheckAttachment(attachment.Name, -1); err != nil {
			return err
		}
		if err := CheckDigest(attachment.Digest); err != nil {
			return err
		}
	}
	return nil
}

// CheckDigest refuses text that is no attachment's digest.
func CheckDigest(digest string) error {
	if !conversation.ValidDigest(digest) {
		return fmt.Errorf(`an attachment's digest is "sha256:" and 64 lower-case hex digits, not %.80q`, digest)
	}
	return nil
}

// IsName reports whether a turn could have this name.
func IsName(name string) bool { return namePattern.MatchString(name) }
