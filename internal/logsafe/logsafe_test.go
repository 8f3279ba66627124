package logsafe

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestACauseQuotesNoPathAndNoInput(t *testing.T) {
	_, missing := os.ReadFile(filepath.Join(t.TempDir(), "secret"))
	assert.Equal(t, "no such file or directory", Cause(errors.Join(nil, missing)))
	_, unreadable := strconv.Atoi("secret")
	assert.NotContains(t, Cause(fmt.Errorf("reading secret: %w", unreadable)), "secret")
}
