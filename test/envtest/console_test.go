package envtest

import (
	"flag"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley.dev/parley/test/localsuite"
)

var playwright = flag.String("playwright", "--project=unit --project=browser", "the arguments of playwright test, for TestConsole")

func TestConsole(t *testing.T) {
	suite.Parallel(t)
	plugin, err := pluginFolder()
	require.NoError(t, err)
	localsuite.Playwright(t, cluster, plugin, nil, strings.Fields(*playwright)...)
}
