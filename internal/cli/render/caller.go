package render

import (
	"strings"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/cli/safe"
)

// callerAsked only names the calls. Each is shown with its result, once the caller has sent that.
func (f *Feed) callerAsked(wait *live.CallerWait, style Style) {
	var names []string
	for _, call := range wait.Calls {
		names = append(names, call.Name)
	}
	f.release()
	f.activity = "Waiting for the caller"
	f.Block(style.Notice(Dim, "· ", safe.Line("The turn waits for its caller to run "+strings.Join(names, ", ")+".")))
}
