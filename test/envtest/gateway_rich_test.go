package envtest

import (
	"archive/tar"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

func TestRESTAttachesAndCopiesFilesIn(t *testing.T) {
	c := suite.Parallel(t)
	g := withREST(c)
	c.Agent("a")
	g.gives(201, "POST /v1/sessions", `{"agent_id":"a","id":"s"}`)

	const page = "<html><script>alert(1)</script>"
	stored := g.gives(201, "POST /v1/sessions/s/attachments?name=a.html", page)
	turn := g.gives(200, "POST /v1/sessions/s/turns", `{"wait":true,"attachments":[`+stored.body+`]}`)
	assert.Equal(t, `["Completed","See what is attached.","a.html","text/plain"]`,
		g.get(turn.header.Get("Location")).picks("phase,prompt,attachments.0.name,attachments.0.mediaType"))
	saved := g.get(stored.header.Get("Location"))
	assert.Equal(t, page, saved.body)
	assert.Equal(t, "application/octet-stream", saved.header.Get("Content-Type"))
	assert.Regexp(t, "^attachment;", saved.header.Get("Content-Disposition"))
	g.refuses(404, "not_found", "GET /v1/sessions/s/attachments/sha256:"+strings.Repeat("0", 64), "")

	var folder strings.Builder
	archive := tar.NewWriter(&folder)
	require.NoError(t, archive.AddFS(fstest.MapFS{"deep/b": {Data: []byte("packed"), Mode: 0o644}}))
	require.NoError(t, archive.Close())
	assert.True(t, g.get("/v1/sessions/s/rights").Get("upload").Bool())
	g.gives(204, "POST /v1/sessions/s/files/src?unpack=true", folder.String())
	g.gives(204, "POST /v1/sessions/s/files?unpack=true", folder.String())
	g.gives(204, "POST /v1/sessions/s/files/bin/show?executable=true", "#!/bin/sh\ncat src/deep/b deep/b")
	assert.Equal(t, "packedpacked", strings.TrimSpace(g.ask("run: bin/show").Get("output").Str))
	g.refuses(400, "invalid_request", "POST /v1/sessions/s/files/src?unpack=true", "This is no archive.")

	c.MustKubectl("", "create", "rolebinding", "viewer", "--clusterrole=parley-viewer", "--user=viewer")
	g.url, g.token = c.GatewayAs("viewer")
	assert.JSONEq(t, `{"upload":false,"approve":false,"share":false}`, g.get("/v1/sessions/s/rights").body)
	g.refuses(403, "forbidden", "POST /v1/sessions/s/files/a", "text")
}

func TestRESTSteersAllowsForTheSessionAndCancelsAllWithoutStartingTheQueue(t *testing.T) {
	c := suite.Parallel(t)
	g := withREST(c)
	c.Agent("a", asksFirst)
	c.Script("a", model.Bash("true"), model.Bash("true"), model.Bash("false"), model.Bash("echo other"))
	g.gives(201, "POST /v1/sessions", `{"agent_id":"a","id":"s"}`)
	running := g.send("Go.")
	log := g.stream("/v1/sessions/s/events?follow=true")
	decided := g.gives(200, "POST /v1/sessions/s/approvals/"+log.until("approval_requested").Get("approval.id").Str,
		`{"decision":"Allow","for_session":true}`)
	assert.True(t, decided.Get("for_session").Bool())
	assert.Equal(t, "false", log.until("approval_requested").Get("call.input.command").Str)

	queued := g.send("Later.")
	steer := g.gives(202, "POST /v1/sessions/s/turns", `{"prompt":"Not that.","steer":true}`).Get("name").Str
	assert.Equal(t, steer, log.until("steered").Get("steer.name").Str)
	(&scenario.Session{Case: c, Name: "s"}).Await("the steer to join", func(status *v1alpha1.AgentSessionStatus) bool {
		return status.Turn(steer).Joined == running
	})
	assert.Equal(t, `["Cancelled","Cancelled","Cancelled"]`, g.gives(200, "POST /v1/sessions/s/cancel", "").Get("data.#.phase").Raw)
	assert.False(t, g.get("/v1/sessions/s/turns/"+queued).Get("startedAt").Exists())
}
