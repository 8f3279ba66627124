// Package bench measures Parley beside the floors of the cluster that it runs on. make bench runs it.
package bench

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	ctrl "sigs.k8s.io/controller-runtime"

	"parley.dev/parley/test/localcluster"
	"parley.dev/parley/test/localsuite"
	"parley.dev/parley/test/scenario"
)

var (
	onLocal = flag.Bool("local", false, "run the rows for real pods on the local cluster, to profile them")

	running *localsuite.Local
	cluster *localcluster.Cluster
	table   = tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	rows    []string
)

// local starts the local cluster, unless it is running.
func local() (_ *scenario.Suite, err error) {
	if running == nil {
		if running, err = localsuite.Start(localcluster.Options{Resync: time.Hour}); err != nil {
			return nil, err
		}
		cluster = running.Cluster
	}
	return running.Suite, nil
}

func stopLocal() error {
	last := running
	running = nil
	if last == nil {
		return nil
	}
	return last.Stop()
}

var demo = sync.OnceValues(func() (*scenario.Suite, error) { return scenario.ConnectToDemo(context.Background()) })

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	m.Run()
	if len(rows) > 0 {
		fmt.Fprintln(table, "\nWhat\tSamples\tMedian\tp99\tFloor\tRatio\tTarget\t")
		for _, row := range rows {
			fmt.Fprintln(table, row)
		}
		_ = table.Flush()
	}
	if err := stopLocal(); err != nil {
		log.Fatal(err)
	}
}

func start(b *testing.B, connect func() (*scenario.Suite, error)) *scenario.Case {
	if *onLocal {
		connect = local
	}
	before := running
	suite, err := connect()
	require.NoError(b, err)
	c := suite.Alone(b)
	// A cluster that has just started has nothing to finish.
	if running == before {
		quiet(c)
	}
	c.AwaitLiveAPI()
	b.ReportMetric(0, "ns/op")
	return c
}

// startAndDiscard is for a benchmark that fills the local cluster. A new one is quicker to start than that one is to empty.
func startAndDiscard(b *testing.B) *scenario.Case {
	b.Cleanup(func() { require.NoError(b, stopLocal()) })
	c := start(b, local)
	c.Abandon = true
	return c
}

// samples are the durations of one thing.
type samples []time.Duration

func (s samples) quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(s))[min(int(q*float64(len(s))), len(s)-1)]
}

func (s samples) median() time.Duration { return s.quantile(0.5) }

func (s samples) mean() (sum time.Duration) {
	for _, sample := range s {
		sum += sample
	}
	return sum / time.Duration(len(s))
}

func short(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
}

// floor is what a row is held against. One that follows the kubelet's tick is compared by its mean.
type floor struct {
	name   string
	of     samples
	byMean bool
}

// report adds a row. A target of 0 is none.
func report(what string, measured samples, f floor, target float64) {
	middle := samples.median
	if f.byMean {
		middle = samples.mean
	}
	ratio, verdict := middle(measured).Seconds()/middle(f.of).Seconds(), ""
	if f.byMean {
		what += ", mean " + short(measured.mean())
	}
	if target > 0 {
		verdict = fmt.Sprintf("%g ×\t%s", target, met(ratio <= target))
	}
	add(fmt.Sprintf("%s\t%d\t%s\t%s\t%s %s\t%.3g ×\t%s", what, len(measured), short(measured.median()),
		short(measured.quantile(0.99)), f.name, short(middle(f.of)), ratio, verdict))
}

// note adds a row that is no duration.
func note(what, value, floor, target string) {
	add(fmt.Sprintf("%s\t\t%s\t\t%s\t\t%s", what, value, floor, target))
}

// add also prints the row at once, because a whole run is long.
func add(row string) {
	rows = append(rows, row)
	log.Println(strings.Join(strings.Fields(row), " "))
}

func met(ok bool) string {
	if ok {
		return "met"
	}
	return "MISSED"
}
