package chat

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPathIsReadAsItIsTypedOrDropped(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Chdir(home)
	const shot, odd = "my shot.png", "it's $5 (new).txt"
	for _, name := range []string{shot, odd, "b"} {
		require.NoError(t, os.WriteFile(name, nil, 0o600))
	}
	for typed, want := range map[string][]string{
		shot:                                {shot},
		odd:                                 {odd},
		"~/" + shot:                         {filepath.Join(home, shot)},
		`~/my\ shot.png b`:                  {filepath.Join(home, shot), "b"},
		`'my shot.png' "b"`:                 {shot, "b"},
		`it\'s\ \$5\ \(new\).txt` + "\nb":   {odd, "b"},
		"file://" + home + "/my%20shot.png": {filepath.Join(home, shot)},
		"no such file":                      {"no such file"},
		"$(touch ran)":                      {"$(touch ran)"},
	} {
		assert.Equal(t, want, pathsIn(typed), typed)
	}
}
