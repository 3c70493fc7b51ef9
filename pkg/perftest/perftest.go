// Package perftest is the part of "kubectl rdma test" that runs on the nodes. It lists
// a pod's ports, runs perftest's ib_write_bw on them, and reads their counters.
package perftest

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/check"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// Answer does one step. root is the prefix of sysfs.
func Answer(ctx context.Context, step string, request fabrictest.Request, root string) (fabrictest.Reply, error) {
	if request.Version != fabrictest.ProtocolVersion {
		return fabrictest.Reply{}, fmt.Errorf("this image has version %d of the test, and kubectl rdma has version %d: use both from the same release",
			fabrictest.ProtocolVersion, request.Version)
	}
	var reply fabrictest.Reply
	switch step {
	case fabrictest.StepPorts:
		pod, err := check.Here(root)
		if err != nil {
			return reply, err
		}
		reply.Ports, reply.Unusable, err = check.PortsToTest(pod, request.Pools)
		return reply, err
	case fabrictest.StepTransfer:
		reply.Measurements = runAll(ctx, request, root)
	case fabrictest.StepCounters:
		for _, port := range request.Ports {
			reply.Counters = append(reply.Counters, inventory.Counters(root, port.Device, port.Port))
		}
	default:
		return reply, fmt.Errorf("unknown step %s", wording.Quote(step))
	}
	return reply, nil
}

// runAll runs the tasks at the same time.
func runAll(ctx context.Context, request fabrictest.Request, root string) []fabrictest.Measurement {
	ctx, cancel := context.WithTimeout(ctx, request.Limit())
	defer cancel()
	settings := settingsOf(request, os.Getenv)

	measurements := make([]fabrictest.Measurement, len(request.Tasks))
	var running sync.WaitGroup
	for i, task := range request.Tasks {
		running.Go(func() {
			measurements[i] = transfer{Task: task, settings: settings, root: root}.run(ctx)
			measurements[i].TrafficClass = settings.trafficClass
		})
	}
	running.Wait()
	return measurements
}
