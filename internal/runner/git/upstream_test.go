package git

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/egress/egresstest"
)

func TestACheckoutAndAPushGoThroughTheHTTPProxy(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	egresstest.CheckClient(t, h.handler, func(t *testing.T, setup egresstest.Setup) error {
		setup.Keys[tokenMount.Path()] = &fstest.MapFile{Data: []byte(token)}
		config := link.Git{URL: setup.URL + "/team/app.git", Token: tokenMount, CA: setup.CA, HTTPProxy: setup.Proxy, Push: true}
		config.PushBranches = []string{"main"}
		p, err := StartProxy(config, setup.Keys)
		require.NoError(t, err)
		t.Cleanup(p.Close)
		s := newSession(t, p)
		if _, err := s.checkout(""); err != nil {
			return err
		}
		pushed := s.sh("git commit -q --allow-empty -m more && git push -q origin HEAD:main && git rev-parse HEAD")
		assert.Equal(t, pushed, h.git("rev-parse", "main"))
		return nil
	})
}
