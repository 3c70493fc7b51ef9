// Command bench measures plugin binaries as black boxes, on a simulated host at
// the real paths, beside a stand-in kubelet that adds no delay.
//
//	bench [-runs N] [-only TEXT] BINARY [PEER]
//
// It uses only what Mellanox's plugin understands too, so that can be the peer.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var (
	runs  = flag.Int("runs", 15, "samples of each figure")
	only  = flag.String("only", "", "measure only the figures whose name has this text")
	limit = flag.Duration("limit", 70*time.Second, "how long to wait before calling it never")
	idle  = flag.Duration("idle", 60*time.Second, "how long to watch an idle plugin")
)

func main() {
	log.SetFlags(0)
	if flag.Parse(); flag.NArg() < 1 || flag.NArg() > 2 {
		log.Fatal("usage: bench [flags] BINARY [PEER]")
	}
	run := enterNamespaces
	if os.Getenv(insideVariable) != "" {
		run = measureAll
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func measureAll() error {
	binaries, err := mountHost(flag.Args())
	if err != nil {
		return err
	}
	heading := fmt.Sprintf("%-46s %-30s", "median (least to most)", filepath.Base(flag.Arg(0)))
	if len(binaries) > 1 {
		heading += fmt.Sprintf(" %-30s peer/ours", "peer")
	}
	fmt.Println(heading)
	for _, e := range experiments {
		if !strings.Contains(strings.Join(e.figures, " "), *only) {
			continue
		}
		results := make([]result, len(binaries))
		for i, binary := range binaries {
			if i > 0 && e.oursOnly {
				results[i].err = errNotRun
				continue
			}
			results[i] = e.measure(binary)
		}
		for figure, name := range e.figures {
			printRow(name, figure, results)
		}
		if results[0].err != nil {
			return fmt.Errorf("%s: %w", e.figures[0], results[0].err)
		}
		if peer := results[len(results)-1].err; errors.Is(peer, errNoStart) {
			return fmt.Errorf("the peer: %w", peer)
		}
	}
	return nil
}

var (
	errNever   = errors.New("never")
	errNoStart = errors.New("did not start")
	errNotRun  = errors.New("not run")
)

// A result holds the samples of each of an experiment's figures.
type result struct {
	samples [][]float64
	err     error
}

func printRow(name string, figure int, results []result) {
	row := fmt.Sprintf("%-46s", name)
	var medians []float64
	for _, r := range results {
		if r.err != nil {
			cause, _, _ := strings.Cut(r.err.Error(), "\n")
			row += fmt.Sprintf(" %-30.30s", cause)
			continue
		}
		sorted := slices.Sorted(slices.Values(r.samples[figure]))
		median := sorted[len(sorted)/2]
		medians = append(medians, median)
		row += fmt.Sprintf(" %-30s", fmt.Sprintf("%s (%s to %s)", round(median), round(sorted[0]), round(sorted[len(sorted)-1])))
	}
	if len(medians) == 2 {
		row += " " + round(medians[1]/medians[0])
	}
	fmt.Println(strings.TrimRight(row, " "))
}

func round(x float64) string {
	if x >= 100 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%.3g", x)
}
