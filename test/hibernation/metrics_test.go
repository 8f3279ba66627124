package hibernation

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

// metric adds up the samples of the test's namespace that a selector picks. That is a name and any labels, with spaces between.
func metric(c *scenario.Case, selector string) (sum float64) {
	c.T.Helper()
	words := strings.Fields(selector + " namespace=" + c.Namespace)
	for line := range strings.Lines(strings.ReplaceAll(c.Scrape(cluster.Manager.Metrics), `"`, "")) {
		sample := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune("{,} \n", r) })
		if !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(sample, word) }) {
			value, err := strconv.ParseFloat(sample[len(sample)-1], 64)
			require.NoError(c.T, err)
			sum += value
		}
	}
	return sum
}

func awaitMetric(c *scenario.Case, selector string, want float64) {
	c.T.Helper()
	c.Until(selector, func() bool { return metric(c, selector) == want })
}

func TestTheMetricsFollowASessionToTheBucketAndBack(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	s := withNote(c.Session("s", "a"))
	held := holdSaveAt(s, "PUT", history)
	awaitMetric(c, "parley_sessions_hibernating state=Saving", 1)
	awaitMetric(c, "parley_sessions_keeping_claim reason="+v1alpha1.ReasonSaving, 1)
	held.End()

	size := float64(s.Hibernate().Snapshot().Bytes)
	awaitMetric(c, "parley_sessions_hibernating state=Hibernated", 1)
	awaitMetric(c, "parley_snapshot_bytes", size)
	awaitMetric(c, "parley_snapshot_moved_bytes_total operation=save", size)
	awaitMetric(c, "parley_sessions_keeping_claim", 0)
	volumeBytes := len(download(s)[volume])

	stillHasItsNote(s)
	awaitMetric(c, "parley_snapshot_moved_bytes_total operation=restore", float64(volumeBytes))
	awaitMetric(c, "parley_sessions_hibernating", 0)
	awaitMetric(c, "parley_snapshot_bytes", 0)
	awaitMetric(c, "parley_turns_total", 2)
	assert.Zero(t, metric(c, "parley_snapshot_failures_total"))
}
