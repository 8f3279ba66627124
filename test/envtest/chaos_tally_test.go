package envtest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"

	"parley.dev/parley/api/v1alpha1"
)

var hibernationStates = []v1alpha1.HibernationState{
	v1alpha1.HibernationSaving, v1alpha1.HibernationReleasing, v1alpha1.HibernationHibernated,
	v1alpha1.HibernationWaking, v1alpha1.HibernationAwake,
}

// Besides the kills of each victim, a tally counts how often a state was entered, and how often a turn was written in it.
const countEntered, countTurns = "entered", "turns"

// tally counts what befell sessions in each state of hibernation. A kill counts for the state that was read just after it.
type tally struct {
	mu     sync.Mutex
	counts map[tallyKey]int
	// faults counts the requests that met each fault of the bucket.
	faults map[string]int
	kills  int
}

type tallyKey struct {
	state v1alpha1.HibernationState
	what  string
}

func newTally() *tally { return &tally{counts: map[tallyKey]int{}, faults: map[string]int{}} }

func (t *tally) add(state v1alpha1.HibernationState, what string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[tallyKey{state, what}]++
	if what != countEntered && what != countTurns {
		t.kills++
	}
}

func (t *tally) addFaults(name string, requests int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.faults[name] += requests
}

func (t *tally) count(state v1alpha1.HibernationState, what string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[tallyKey{state, what}]
}

func (t *tally) killed() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.kills
}

// untried names what a long run has yet to try. Only Saving and Waking are sure to have a pod.
func (t *tally) untried() (names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, state := range hibernationStates {
		wanted := []string{countTurns, victimManager}
		if state == v1alpha1.HibernationSaving || state == v1alpha1.HibernationWaking {
			wanted = append(wanted, podVictims...)
		}
		for _, what := range wanted {
			if t.counts[tallyKey{state, what}] == 0 {
				names = append(names, fmt.Sprint(what, " in ", state))
			}
		}
	}
	for _, fault := range bucketFaults {
		if t.faults[fault.name] == 0 {
			names = append(names, fault.name)
		}
	}
	return names
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var text strings.Builder
	fmt.Fprintf(&text, "%d kills; requests that met a fault, %v\n", t.kills, t.faults)
	table, columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0), slices.Concat([]string{countEntered, countTurns, victimManager}, podVictims)
	rows := "state\t" + strings.Join(columns, "\t")
	for _, state := range append(slices.Clone(hibernationStates), "") {
		rows += "\n" + string(cmp.Or(state, "none"))
		for _, what := range columns {
			rows += fmt.Sprint("\t", t.counts[tallyKey{state, what}])
		}
	}
	_, _ = table.Write([]byte(rows)) // a Builder does not fail
	_ = table.Flush()
	return text.String()
}
