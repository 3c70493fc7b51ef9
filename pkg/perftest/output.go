package perftest

// This file reads what ib_write_bw prints. Its JSON needs a writable folder, and is invalid before version 24.01.

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
)

var (
	// resultLine has the size of a message, the number of messages, and then perftest's own rates. Those are not used:
	// they rest on a measurement of the CPU's clock, and are 0 whenever a busy CPU disturbs that.
	resultLine  = regexp.MustCompile(fmt.Sprintf(`(?m)^ *%d\s+(\d+)\s`, messageBytes))
	mtuLine     = regexp.MustCompile(`Mtu\s*: (\d+)`)
	failedWrite = regexp.MustCompile(`Failed status (\d+)`)
	// A queue pair becomes ready to receive only once the kernel has found the peer's hardware address.
	failedConnect = regexp.MustCompile(`Failed to modify QP \d+ to RTR`)
	lostPeer      = regexp.MustCompile(`Couldn't connect to|Couldn't (read|write)|Unable to (read|write)|Failed to exchange data`)
	complaint     = regexp.MustCompile(`(?im)^.*(couldn't|unable|fail|error|not found|incompatib|invalid|unrecognized).*$`)
)

// retriesExceeded is the status IBV_WC_RETRY_EXC_ERR.
const retriesExceeded = "12"

// measurementOf judges one run. stopped tells why it was killed, or is nil.
// Only what points to the fabric is a failure. So a fault of the image or the pod blames no port.
func (s settings) measurementOf(output string, exit, stopped error) fabrictest.Measurement {
	var m fabrictest.Measurement
	if match := mtuLine.FindStringSubmatch(output); match != nil {
		m.MTU, _ = strconv.Atoi(match[1]) // the pattern allows only digits
	}
	result, status := resultLine.FindStringSubmatch(output), failedWrite.FindStringSubmatch(output)
	switch {
	case status != nil && status[1] == retriesExceeded:
		m.Failure = "the writes get no answer"
	case status != nil:
		m.Failure = "a write ends with the status " + status[1]
	case failedConnect.MatchString(output):
		m.Failure = "the ports cannot reach each other's address"
	case result != nil:
		messages, _ := strconv.ParseFloat(result[1], 64)
		m.Gbps = messages * messageBytes * 8 / 1e9 / (s.duration - 2*s.margin()).Seconds()
		if m.Gbps == 0 {
			m.Failure = "no write was completed"
		}
	default:
		m.Untested = whyUntested(output, exit, stopped)
	}
	return m
}

func whyUntested(output string, exit, stopped error) string {
	first := strings.TrimSpace(complaint.FindString(output))
	switch {
	case errors.Is(exit, exec.ErrNotFound):
		return "the image has no " + program + " in its PATH"
	case lostPeer.MatchString(first) || errors.Is(stopped, errPeerHasEnded):
		return fabrictest.PeerHasEnded
	case stopped != nil:
		return "perftest has not ended in time: the adapter may be stuck, or --timeout may be too short"
	case exit == nil:
		return "perftest has printed no result"
	}
	return "perftest has stopped: " + cmp.Or(first, exit.Error())
}
