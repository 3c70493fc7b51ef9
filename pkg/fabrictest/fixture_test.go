package fabrictest_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/fabric"
)

// A fixture is a fabric without noise.
type fixture struct {
	*fabric.Fabric
	t       *testing.T
	options fabrictest.Options
	errors  map[fabrictest.Subject]fabrictest.Counters
	// measure, if set, can give a transfer's result in place of the fabric.
	measure func(from, to fabrictest.Subject) (m fabrictest.Measurement, isGiven bool)

	test    *fabrictest.Test
	batches [][]*fabrictest.Transfer
	result  fabrictest.Result
}

func newFixture(t *testing.T, nodes, rails int, linkLayer rdma.LinkLayer) *fixture {
	t.Helper()
	return &fixture{Fabric: fabric.New(nodes, rails, linkLayer, 1), t: t, options: fabrictest.Options{Parallel: fabrictest.DefaultParallel}}
}

func (f *fixture) run() *fixture {
	f.test, f.batches = fabrictest.New(f.Nodes, f.options), nil
	return f.goOn()
}

// goOn runs the batches that are still needed.
func (f *fixture) goOn() *fixture {
	for batch := f.test.Next(); len(batch) > 0; batch = f.test.Next() {
		for _, transfer := range batch {
			from, to := transfer.From.Subject(), transfer.To.Subject()
			transfer.Measurement = f.Measure(from, to)
			if f.measure != nil {
				if m, isGiven := f.measure(from, to); isGiven {
					transfer.Measurement = m
				}
			}
			f.test.Record(transfer)
		}
		f.batches = append(f.batches, batch)
	}
	f.result = f.test.Result(f.errors)
	return f
}

// onPath gives a result to the first so many transfers from one port to another.
func (f *fixture) onPath(sender, receiver fabrictest.Subject, times int, m fabrictest.Measurement) {
	f.measure = func(from, to fabrictest.Subject) (fabrictest.Measurement, bool) {
		if from != sender || to != receiver {
			return m, false
		}
		times--
		return m, times >= 0
	}
}

const always = 1000

// expectFindings checks all lines of the findings, with one space between words. Each must start as given.
func (f *fixture) expectFindings(starts ...string) *fixture {
	f.t.Helper()
	var lines []string
	for line := range strings.Lines(f.result.Text(false)) {
		if words := strings.Fields(line); len(words) > 0 && slices.Contains([]string{"failed", "slow", "path", "untested", "warning"}, words[0]) {
			lines = append(lines, strings.Join(words, " ")+"\n")
		}
	}
	for i, start := range starts {
		if len(lines) != len(starts) || !strings.HasPrefix(lines[i], start) {
			f.t.Fatalf("want %d findings, and %q, in:\n%s", len(starts), start, f.result.Text(true))
		}
	}
	if len(lines) > len(starts) {
		f.t.Fatalf("want no finding in:\n%s", f.result.Text(true))
	}
	return f
}

func (f *fixture) expectSummary(want string) {
	f.t.Helper()
	if text := f.result.Text(false); !strings.HasSuffix(text, "\n"+want+"\n") {
		f.t.Errorf("want the summary %q in:\n%s", want, text)
	}
}

func (f *fixture) expectTransfers(want int) {
	f.t.Helper()
	if got := len(f.result.Transfers); got != want {
		f.t.Errorf("it has made %d transfers, want %d", got, want)
	}
}

var (
	port      = fabric.Port
	noAnswer  = fabrictest.Measurement{Failure: "the writes get no answer"}
	congested = fabrictest.Measurement{Gbps: 100}
	blocked   = fabrictest.Measurement{Untested: "no greeting"}
)
