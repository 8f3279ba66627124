package liveapi

import (
	"encoding/json"
	"net/http"

	api "parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/history"
)

// pendingCalls wakes a session only if a call waits. One that has a pod is always asked, because its log is ahead of status.
func (c *call) pendingCalls() error {
	status := &c.session.Status
	if len(status.PendingApprovals) == 0 && (status.PodName == "" || status.JournalID == "" || status.Phase == v1alpha1.SessionClosed) {
		write(c.w, http.StatusOK, &api.PendingCalls{Calls: []api.PendingCall{}})
		return nil
	}
	return c.read(runnerRequest{route: "approvals"}, recallDocument(history.Approvals))
}

// explainStall answers from status, unless the runner has the same stall and so can give its whole message.
func (c *call) explainStall() error {
	var stall api.Stall
	if condition := c.stall(); condition != nil {
		stall = api.Stall{Reason: condition.Reason, Message: condition.Message}
		if own := c.runnerStall(); own.Reason == stall.Reason {
			stall = own
		}
	}
	write(c.w, http.StatusOK, &stall)
	return nil
}

// runnerStall is empty if the runner cannot be asked, which may be the stall itself.
func (c *call) runnerStall() (stall api.Stall) {
	response, err := c.send(runnerRequest{route: "stall"}, nil)
	if err != nil {
		return stall
	}
	defer response.Body.Close()
	_ = json.NewDecoder(response.Body).Decode(&stall) // an answer that was cut off sets nothing
	return stall
}
