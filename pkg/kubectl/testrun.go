package kubectl

// This file runs the transfers of a test, through exec in its pods.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
)

// mostFailedExecs is how often a pod may fail to answer before its node leaves the test.
const mostFailedExecs = 3

// A testRun is one run of test.
type testRun struct {
	*cluster
	testFlags
	// name starts the name of each of its objects.
	name     string
	messages io.Writer

	nodes        []*testNode
	hasBusyNodes bool
	notes        []string
	// nextBusyCheck is when to look again for jobs that have started.
	nextBusyCheck time.Time
	// transfers counts those that have been started.
	transfers atomic.Int64
}

func newTestRun(c *cluster, flags testFlags, messages io.Writer) *testRun {
	return &testRun{cluster: c, testFlags: flags, name: "rdma-test-" + rand.String(8), messages: messages}
}

// activeNodes returns the nodes that take part.
func (r *testRun) activeNodes() []*testNode {
	return slices.DeleteFunc(slices.Clone(r.nodes), func(n *testNode) bool { return n.Untested != "" })
}

func (r *testRun) nodesWithPods() []*testNode {
	return slices.DeleteFunc(slices.Clone(r.nodes), func(n *testNode) bool { return n.pod == "" })
}

// measure does the test on the nodes that have been chosen, and leaves nothing in the cluster.
func (r *testRun) measure(ctx context.Context) (fabrictest.Result, error) {
	if len(r.activeNodes()) == 0 {
		result := r.newTest().Result(nil)
		result.Notes = append([]string{}, r.notes...)
		return result, nil
	}
	r.announce()
	defer r.cleanUp(ctx)
	owner, stopRenewing, err := r.createOwners(ctx)
	defer stopRenewing()
	if err != nil {
		return fabrictest.Result{}, err
	}
	if err := r.createPods(ctx, owner); err != nil {
		return fabrictest.Result{}, err
	}
	if err := r.awaitPods(ctx); err != nil {
		return fabrictest.Result{}, err
	}
	if err := persist(ctx, func() error { return r.leaveBusyNodes(ctx, afterStart) }); err != nil {
		return fabrictest.Result{}, err
	}
	if err := r.learnPorts(ctx); err != nil {
		return fabrictest.Result{}, err
	}

	before := r.readCounters(ctx)
	test := r.newTest()
	if err := r.runToTheEnd(ctx, test); err != nil {
		return fabrictest.Result{}, err
	}
	after := r.readCounters(ctx)
	result := test.Result(after.errorsSince(before))
	if r.hasBusyNodes {
		r.notes = append(r.notes, "Jobs have run on some of the nodes, so a slow port may only be busy.")
	}
	result.Notes = slices.Concat(r.notes, after.notes(before), result.Notes)
	return result, ctx.Err()
}

func (r *testRun) newTest() *fabrictest.Test {
	var nodes []fabrictest.Node
	for _, n := range r.nodes {
		nodes = append(nodes, n.Node)
	}
	return fabrictest.New(nodes, r.Options)
}

// learnPorts asks each pod what it has got.
func (r *testRun) learnPorts(ctx context.Context) error {
	nodes := r.activeNodes()
	errs := make([]error, len(nodes))
	inParallel(ctx, r.messages, "Asking pods", len(nodes), func(i int) {
		n := nodes[i]
		reply, err := r.askPorts(ctx, n)
		switch {
		case err != nil:
			errs[i] = err
			n.leave("its pod cannot be asked: %v", err)
		case reply.Unusable != "":
			n.leave("RDMA cannot work in its pod: %s", reply.Unusable)
		default:
			n.setPorts(reply.Ports)
		}
	})
	if i := slices.IndexFunc(errs, lacksRight); i >= 0 {
		return errs[i]
	}
	return ctx.Err()
}

// askPorts tries twice, since one of many execs can fail for no reason of its node.
func (r *testRun) askPorts(ctx context.Context, n *testNode) (fabrictest.Reply, error) {
	request := fabrictest.Request{Version: fabrictest.ProtocolVersion}
	for _, requested := range n.requests {
		request.Pools = append(request.Pools, requested.resource)
	}
	reply, err := r.askPod(ctx, n, fabrictest.StepPorts, request)
	if err != nil && !errors.Is(err, errTimeout) {
		return r.askPod(ctx, n, fabrictest.StepPorts, request)
	}
	return reply, err
}

// askPod runs one step in a node's test pod.
func (r *testRun) askPod(ctx context.Context, n *testNode, step string, request fabrictest.Request) (fabrictest.Reply, error) {
	patient := *r.cluster
	patient.timeout += request.Limit()
	in := container{namespace: r.namespace, pod: n.pod, name: testContainer}
	output, err := patient.exec(ctx, in, append([]string{testProgram}, agentArguments(step, request)...)...)
	if err != nil && len(output.stderr) > 0 {
		return fabrictest.Reply{}, errors.New(firstLine(output.stderr))
	}
	if err != nil {
		return fabrictest.Reply{}, err
	}
	var reply fabrictest.Reply
	if err := json.Unmarshal(output.stdout, &reply); err != nil || len(reply.Measurements) != len(request.Tasks) {
		return fabrictest.Reply{}, errors.New("its answer cannot be read")
	}
	return reply, nil
}

func agentArguments(step string, request fabrictest.Request) []string {
	text, _ := json.Marshal(request) // this type always encodes
	return []string{fabrictest.AgentCommand, step, string(text)}
}

// runToTheEnd runs batches until the test has no more, and each node that it judges is still there and idle.
func (r *testRun) runToTheEnd(ctx context.Context, test *fabrictest.Test) error {
	if printers.IsTerminal(r.messages) {
		defer showProgress(r.messages, func() string { return fmt.Sprint("Transfers: ", r.transfers.Load()) })()
	}
	isConfirmed := false
	for ctx.Err() == nil {
		if time.Now().After(r.nextBusyCheck) {
			_ = r.leaveBusyNodes(ctx, afterStart) // an error matters only if it is still there when the nodes are confirmed
		}
		r.dropNodesThatLeft(ctx, test)
		switch batch := test.Next(); {
		case len(batch) > 0:
			r.runBatch(ctx, test, batch)
			isConfirmed = false
		case isConfirmed:
			return nil
		default:
			if err := persist(ctx, func() error { return r.confirmNodes(ctx) }); err != nil {
				return err
			}
			isConfirmed = true // if a node has left, its partners may need more transfers
		}
	}
	return ctx.Err()
}

// dropNodesThatLeft tells the test of them, and frees their slots for jobs.
func (r *testRun) dropNodesThatLeft(ctx context.Context, test *fabrictest.Test) {
	left := slices.DeleteFunc(r.nodesWithPods(), func(n *testNode) bool { return n.Untested == "" })
	for _, n := range left {
		test.Drop(n.Name, n.Untested)
	}
	r.deletePods(ctx, io.Discard, left)
}

func (r *testRun) transferRequest() fabrictest.Request {
	return fabrictest.Request{Version: fabrictest.ProtocolVersion, Duration: r.duration, Patience: r.timeout, TrafficClass: r.trafficClass}
}

// runBatch makes one exec on each node, for all of its ends. It records only the transfers of which both ends have answered.
func (r *testRun) runBatch(ctx context.Context, test *fabrictest.Test, batch []*fabrictest.Transfer) {
	byName := map[string]*testNode{}
	for _, n := range r.nodes {
		byName[n.Name] = n
	}
	ends, tasks := map[string][]*fabrictest.End{}, map[string][]fabrictest.Task{}
	for _, transfer := range batch {
		id := fmt.Sprint(r.name, "-", r.transfers.Add(1))
		receiver := netip.AddrPortFrom(byName[transfer.To.Node].podIP, uint16(fabrictest.FirstTCPPort+transfer.To.Index))
		for _, end := range []*fabrictest.End{transfer.From, transfer.To} {
			ends[end.Node] = append(ends[end.Node], end)
			tasks[end.Node] = append(tasks[end.Node], fabrictest.Task{ID: id, Sends: end == transfer.From, Port: end.Port, Receiver: receiver})
		}
	}

	var mu sync.Mutex
	measured := map[*fabrictest.End]fabrictest.Measurement{}
	var running sync.WaitGroup
	for node := range tasks {
		running.Go(func() { // all must run at once, since each waits for its partners
			measurements := r.runTasks(ctx, byName[node], tasks[node])
			mu.Lock()
			defer mu.Unlock()
			for i, m := range measurements {
				measured[ends[node][i]] = m
			}
		})
	}
	running.Wait()

	for _, transfer := range batch {
		ofSender, hasSender := measured[transfer.From]
		ofReceiver, hasReceiver := measured[transfer.To]
		if hasSender && hasReceiver {
			transfer.Measurement = fabrictest.Combine(ofSender, ofReceiver)
			test.Record(transfer)
		}
	}
}

// runTasks returns nothing if the pod has not answered.
func (r *testRun) runTasks(ctx context.Context, n *testNode, tasks []fabrictest.Task) []fabrictest.Measurement {
	request := r.transferRequest()
	request.Tasks = tasks
	reply, err := r.askPod(ctx, n, fabrictest.StepTransfer, request)
	if err == nil {
		return reply.Measurements
	}
	if n.failedExecs++; n.failedExecs >= mostFailedExecs {
		n.leave("its pod fails again and again: %v", err)
	}
	r.leaveIfSilent(ctx, n)
	return nil
}

// leaveIfSilent notices a node that has died. Its Node stays Ready for most of a minute.
func (r *testRun) leaveIfSilent(ctx context.Context, n *testNode) {
	if _, err := r.askPorts(ctx, n); err != nil {
		n.leave("its pod has stopped answering, for example because the node was drained or has died")
	}
}

// confirmNodes takes each node out of the test that has been drained, has died or has got a job.
func (r *testRun) confirmNodes(ctx context.Context) error {
	pods, err := r.listPods(ctx)
	if err != nil {
		return err
	}
	for _, n := range r.activeNodes() {
		n.follow(pods[n.pod], true)
	}
	nodes := r.activeNodes()
	inParallel(ctx, io.Discard, "", len(nodes), func(i int) { r.leaveIfSilent(ctx, nodes[i]) })
	return r.leaveBusyNodes(ctx, afterStart)
}
