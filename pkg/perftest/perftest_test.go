package perftest

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// usePerftest puts a script in the place of perftest. It has a part for each end, and a folder of its own in $dir.
func usePerftest(t *testing.T, sender, receiver string) {
	t.Helper()
	dir := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\ndir=%q\ncase \"$*\" in *127.0.0.1) %s ;; *) %s ;; esac\n", dir, sender, receiver)
	rig.Must(t, os.WriteFile(dir+"/"+program, []byte(script), 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

// newEnds returns both ends of a transfer, on a TCP port that is free.
func newEnds(t *testing.T) (sender, receiver fabrictest.Task) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	rig.Must(t, err)
	defer listener.Close()
	receiver = fabrictest.Task{ID: t.Name(), Receiver: netip.MustParseAddrPort(listener.Addr().String())}
	sender = receiver
	sender.Sends = true
	return sender, receiver
}

func runTasks(t *testing.T, patience time.Duration, tasks ...fabrictest.Task) []fabrictest.Measurement {
	t.Helper()
	request := fabrictest.Request{Version: fabrictest.ProtocolVersion, Tasks: tasks, Duration: time.Second, Patience: patience, TrafficClass: new(96)}
	reply, err := Answer(t.Context(), fabrictest.StepTransfer, request, "/")
	rig.Must(t, err)
	return reply.Measurements
}

const printResult = "echo ' 65536 1000 0.00 0.00 0.00'"

func TestTheSenderTriesAgainUntilPerftestListens(t *testing.T) {
	usePerftest(t,
		`if mkdir "$dir/tried"; then echo "Couldn't connect to it"; exit 1; fi; touch "$dir/sent"; `+printResult,
		`until [ -e "$dir/sent" ]; do sleep 0.1; done; `+printResult)
	sender, receiver := newEnds(t)
	for _, m := range runTasks(t, time.Minute, sender, receiver) {
		if want := (fabrictest.Measurement{Gbps: 0.524288, TrafficClass: 96}); m != want {
			t.Errorf("got %+v, want %+v", m, want)
		}
	}
}

func TestAnEndStopsWhenItsPartnerHas(t *testing.T) {
	const broken = "echo 'Unable to find the device'; exit 1"
	for i, scripts := range [][]string{{broken, "exec sleep 600"}, {`echo "Couldn't connect to it"; exit 1`, broken}} {
		usePerftest(t, scripts[0], scripts[1])
		sender, receiver := newEnds(t)
		got := runTasks(t, 6*time.Second, sender, receiver)
		if got[i].Untested != "perftest has stopped: Unable to find the device" || got[1-i].Untested != fabrictest.PeerHasEnded {
			t.Errorf("got %+v", got)
		}
	}
}

func TestEndsOfDifferentTransfersDoNotMeet(t *testing.T) {
	usePerftest(t, printResult, printResult)
	sender, receiver := newEnds(t)
	sender.ID = "an earlier one"
	for _, m := range runTasks(t, 500*time.Millisecond, sender, receiver) {
		if m.Untested != errNoGreeting.Error() {
			t.Errorf("got %+v", m)
		}
	}
}

func TestATCPPortThatIsTakenIsUntested(t *testing.T) {
	sender, receiver := newEnds(t)
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", receiver.Receiver.String())
	rig.Must(t, err)
	defer silent.Close()
	got := runTasks(t, 300*time.Millisecond, sender, receiver)
	if got[0].Untested != errNoGreeting.Error() || !strings.Contains(got[1].Untested, "address already in use") {
		t.Errorf("got %+v", got)
	}
}

func TestTheOtherStepsReadTheHost(t *testing.T) {
	host := fakehost.New(t.TempDir())
	host.Add(fakehost.Adapter{Name: "mlx5_0", PCI: "0000:01:00.0"})
	host.Write(host.Dir("mlx5_0")+"/ports/1/counters/symbol_error", "7\n")
	request := fabrictest.Request{Version: fabrictest.ProtocolVersion, Pools: []string{"rdma/ib"}, Ports: []fabrictest.Subject{{Device: "mlx5_0", Port: 1}}}
	if reply, err := Answer(t.Context(), fabrictest.StepCounters, request, host.Root); err != nil || reply.Counters[0]["symbol_error"] != 7 {
		t.Errorf("the counters are %+v, with %v", reply, err)
	}
	// This process may have too little locked memory.
	reply, err := Answer(t.Context(), fabrictest.StepPorts, request, host.Root)
	if err != nil || len(reply.Ports) != 1 && !strings.Contains(reply.Unusable, "locked memory") {
		t.Errorf("the ports are %+v, with %v", reply, err)
	}

	if _, err := Answer(t.Context(), "dance", request, host.Root); err == nil {
		t.Error("it knows the step dance")
	}
	request.Version++
	if _, err := Answer(t.Context(), fabrictest.StepCounters, request, host.Root); err == nil || !strings.Contains(err.Error(), "use both from the same release") {
		t.Errorf("another version gives %v", err)
	}
}
