package external

import (
	"bytes"
	"encoding/json"
	"maps"

	"parley.dev/parley/internal/runner/model/provider"
)

// A CLI keeps its instructions on the volume, where a later turn under another memory scope and an export would find them.
// So it gets a marker in place of the memory's entries, and they are filled in on the way to the provider.
// What a caller adds to the instructions takes the same way, since it changes within a turn and must not outlast it.
const (
	memoryMarker = "PARLEY-INSERTS-THE-MEMORY-HERE"
	// maxMemoryMarkers bounds the growth of a request. Codex repeats its instructions whenever they change.
	maxMemoryMarkers = 16
)

// memoryInstructions returns what the CLI's instructions have of the memory.
func (r *run) memoryInstructions() string {
	if r.inserted() == "" && len(r.functions) == 0 {
		return ""
	}
	return memoryMarker
}

func (r *run) inserted() string {
	added := r.CallerInstructions()
	if entries := r.Fitter.Memory.Prompt(); entries == "" || added == "" {
		return entries + added
	}
	return r.Fitter.Memory.Prompt() + "\n\n" + added
}

// withMemory returns a copy of a request that has the entries in place of the markers. The journal is written from the original.
func (r *run) withMemory(request *provider.Relayed) *provider.Relayed {
	quoted, _ := json.Marshal(r.inserted()) // it is a string
	filled := *request
	filled.Body = maps.Clone(request.Body)
	for _, name := range []string{"system", "instructions", "messages", "input"} {
		if member := request.Body[name]; bytes.Contains(member, []byte(memoryMarker)) {
			filled.Body[name] = bytes.Replace(member, []byte(memoryMarker), quoted[1:len(quoted)-1], maxMemoryMarkers)
		}
	}
	return &filled
}
