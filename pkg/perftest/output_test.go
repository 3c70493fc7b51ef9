package perftest

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// recorded returns an output of perftest 25.01 on Soft-RoCE, for 8 seconds.
func recorded(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name + ".txt")
	rig.Must(t, err)
	return string(text)
}

func TestOnlyWhatPointsToTheFabricIsAFailure(t *testing.T) {
	good, exit := recorded(t, "good"), errors.New("exit status 1")
	const rate = 289 * 65536 * 8 / 1e9 / 4 // perftest says 4.51 MiB/s, which is 0.0378 Gb/s
	untested := func(reason string) fabrictest.Measurement { return fabrictest.Measurement{Untested: reason} }
	for name, c := range map[string]struct {
		output        string
		exit, stopped error
		want          fabrictest.Measurement
	}{
		"a result":                      {output: good, want: fabrictest.Measurement{Gbps: rate, MTU: 1024}},
		"a clock that was not measured": {output: strings.Replace(good, "4.51", "0.00", 1), want: fabrictest.Measurement{Gbps: rate, MTU: 1024}},
		"no message":                    {output: strings.Replace(good, " 289 ", " 0 ", 1), want: fabrictest.Measurement{MTU: 1024, Failure: "no write was completed"}},
		"no neighbour":                  {output: recorded(t, "unreachable"), exit: exit, want: fabrictest.Measurement{MTU: 1024, Failure: "the ports cannot reach each other's address"}},
		"no acknowledgement":            {output: " Failed status 12: wr_id 0", exit: exit, want: fabrictest.Measurement{Failure: "the writes get no answer"}},
		"another status":                {output: " Failed status 9: wr_id 0", exit: exit, want: fabrictest.Measurement{Failure: "a write ends with the status 9"}},
		"no receiver":                   {output: recorded(t, "too-early"), exit: exit, want: untested(fabrictest.PeerHasEnded)},
		"a peer that has gone":          {output: "ethernet_read_keys: Couldn't read remote address\n", exit: exit, want: untested(fabrictest.PeerHasEnded)},
		"killed after its peer":         {exit: exit, stopped: errPeerHasEnded, want: untested(fabrictest.PeerHasEnded)},
		"no memory":                     {output: "Couldn't allocate MR\nfailed to create mr\n", exit: exit, want: untested("perftest has stopped: Couldn't allocate MR")},
		"a crash":                       {exit: exit, want: untested("perftest has stopped: exit status 1")},
		"silence":                       {want: untested("perftest has printed no result")},
		"no program":                    {exit: &exec.Error{Err: exec.ErrNotFound}, want: untested("the image has no ib_write_bw in its PATH")},
		"too late": {
			exit: exit, stopped: context.DeadlineExceeded,
			want: untested("perftest has not ended in time: the adapter may be stuck, or --timeout may be too short"),
		},
	} {
		if got := (settings{duration: 8 * time.Second}).measurementOf(c.output, c.exit, c.stopped); got != c.want {
			t.Errorf("%s gives %+v, want %+v", name, got, c.want)
		}
	}
}
