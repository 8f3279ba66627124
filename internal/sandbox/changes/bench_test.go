package changes

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

// BenchmarkUnchangedTree measures a turn's two scans, beside a plain walk with lstat.
func BenchmarkUnchangedTree(b *testing.B) {
	const count = 50_000
	v := newVolume(b)
	var rules strings.Builder
	for i := range 25 {
		fmt.Fprintf(&rules, "*.x%d\nbuild%[1]d/\n/docs/**/gen%[1]d\n*.p%[1]d[cod]\n", i)
	}
	v.write(".gitignore", rules.String())
	for i := range count - 1 {
		v.write(fmt.Sprintf("part%d/package%d/file%d.go", i/1000, i/20, i), strings.Repeat(fmt.Sprintf("// Line of file %d.\n", i), 40)+noise(8))
	}
	first := timed(v.begin)
	require.Eventually(b, func() bool {
		v.begin()
		return !slices.ContainsFunc(v.latest, func(f file) bool { return !f.Settled })
	}, time.Minute, settleTime)
	require.Len(b, v.latest, count)

	unchanged := func() { require.Empty(b, v.summary()) }
	var floor, begin, changes, woken time.Duration
	for b.Loop() {
		floor += timed(func() {
			require.NoError(b, filepath.Walk(v.workspace, func(_ string, _ fs.FileInfo, err error) error { return err }))
		})
		begin += timed(v.begin)
		changes += timed(unchanged)
		v.newPod()
		woken += timed(unchanged)
	}
	b.ReportMetric(0, "ns/op")
	for unit, total := range map[string]time.Duration{"floor-ms": floor, "begin-ms": begin, "changes-ms": changes, "new-pod-ms": woken} {
		b.ReportMetric(total.Seconds()*1000/float64(b.N), unit)
	}
	b.ReportMetric(float64(changes)/float64(floor), "changes/floor")
	b.ReportMetric(float64(begin)/float64(floor), "begin/floor")
	b.ReportMetric(first.Seconds()*1000, "first-begin-ms")
	b.ReportMetric(float64(v.packSize())/(1<<20), "pack-MiB")
	saved, err := os.Stat(v.baselinePath())
	require.NoError(b, err)
	b.ReportMetric(float64(saved.Size())/(1<<20), "baseline-MiB")
}
