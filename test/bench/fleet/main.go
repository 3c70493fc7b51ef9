// Command fleet measures "kubectl rdma status" as a black box, beside a stand-in for the API server.
//
//	fleet FOLDER_OF_THE_PROGRAMS
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	fakefleet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/fleet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubeapi"
)

const (
	execTime = 300 * time.Millisecond
	runs     = 3
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: fleet FOLDER")
	}
	if err := measureAll(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func measureAll(ctx context.Context, programs string) error {
	dir, err := os.MkdirTemp("", "rdma-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	report, err := fakefleet.NewNode(filepath.Join(dir, "host"), 0).Explain(ctx, filepath.Join(programs, "k8s-rdma-shared-dp"))
	if err != nil {
		return fmt.Errorf("explain: %w", err)
	}

	fmt.Printf("kubectl rdma status, with %v for each exec: the median time, and the highest peak of memory, of %d runs\n", execTime, runs)
	for _, nodes := range []int{1000, 2500, 5000} {
		kubeconfig, stop, err := newCluster(nodes, string(report)).Start(dir)
		if err != nil {
			return err
		}
		took, mebibytes, err := measure(ctx, filepath.Join(programs, "kubectl-rdma"), kubeconfig, nodes)
		stop()
		if err != nil {
			return err
		}
		fmt.Printf("%5d nodes  %5.1f s  %4.1f ms for each node  %4d MiB\n", nodes, took.Seconds(), took.Seconds()*1000/float64(nodes), mebibytes)
	}
	return nil
}

// hostBits are those of the addresses in the report of node 0.
var hostBits = regexp.MustCompile(`("10\.\d+)\.0\.1"`)

// newCluster returns nodes as large as real ones, with the labels of Node Feature Discovery and a full list of images.
// One node in a hundred has other firmware.
func newCluster(nodes int, report string) *kubeapi.Cluster {
	c := kubeapi.New()
	for i := range nodes {
		node := c.AddNode(fmt.Sprint("gpu-", i))
		kubeapi.SetSlots(node, "rdma/ib", 1000, 1000)
		kubeapi.SetSlots(node, "rdma/roce", 63, 63)
		for j := range 100 {
			node.Labels[fmt.Sprint("feature.node.kubernetes.io/feature-", j)] = "true"
		}
		for j := range 50 {
			node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{fmt.Sprintf("example.com/image@sha256:%064d", j)}})
		}
		c.AddPlugin(node.Name, strconv.Itoa(i))
	}
	template := hostBits.ReplaceAllString(report, `$1.HOST"`)
	template = strings.Replace(template, `"running": false`, `"running": true`, 1)
	c.Exec = func(_ context.Context, pod string, _ []string) kubeapi.Output {
		time.Sleep(execTime)
		i, _ := strconv.Atoi(pod)
		own := strings.ReplaceAll(template, "HOST", fmt.Sprintf("%d.%d", i/250, 1+i%250))
		if i%100 == 0 {
			own = strings.Replace(own, "28.43.1014", "28.39.1002", 1)
		}
		return kubeapi.Output{Stdout: own}
	}
	return c
}

func measure(ctx context.Context, program, kubeconfig string, nodes int) (median time.Duration, mebibytes int, err error) {
	want := fmt.Sprintf("%d nodes: 0 with a problem, %d with a difference, 0 unknown.", nodes, nodes/100)
	var times []time.Duration
	for range runs {
		var output bytes.Buffer
		command := exec.CommandContext(ctx, program, "status", "--kubeconfig", kubeconfig)
		command.Stdout, command.Stderr = &output, &output
		began := time.Now()
		peak, err := runForPeak(command)
		if err != nil || !strings.Contains(output.String(), want) {
			return 0, 0, fmt.Errorf("status should say %q, and ends with %v after:\n%s", want, err, &output) //nolint:errorlint // err may be nil.
		}
		times, mebibytes = append(times, time.Since(began)), max(mebibytes, peak)
	}
	slices.Sort(times)
	return times[runs/2], mebibytes, nil
}

var peakLine = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// runForPeak returns the program's highest resident memory. It does not use rusage, in which a child starts with the memory of its parent.
func runForPeak(command *exec.Cmd) (mebibytes int, err error) {
	if err := command.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error)
	go func() { ended <- command.Wait() }()
	for {
		select {
		case err := <-ended:
			return mebibytes, err
		case <-time.After(10 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid)) // the program may just have ended
			if match := peakLine.FindSubmatch(status); match != nil {
				kibibytes, _ := strconv.Atoi(string(match[1]))
				mebibytes = max(mebibytes, kibibytes>>10)
			}
		}
	}
}
