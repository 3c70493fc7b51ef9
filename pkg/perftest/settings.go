package perftest

import (
	"fmt"
	"strconv"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const (
	program = "ib_write_bw"
	// One queue pair cannot fill a fast link, or a bond. perftest locks two messages
	// for each, so these take 512 KiB, and fit a runtime's default limit of 8 MiB.
	queuePairs   = 4
	messageBytes = 64 << 10
	// ackTimeout is the exponent for a quarter of a second. A busy path needs more than perftest's
	// default, and with NCCL's the seven retries on a dead path would outlast the transfer.
	ackTimeout = 16
)

// settings are those of all transfers of one request.
type settings struct {
	duration, patience time.Duration
	// These choose the queue and the partition that the pool's jobs use.
	trafficClass, serviceLevel, pKeyIndex int
}

func settingsOf(request fabrictest.Request, getenv func(string) string) settings {
	firstNumber := func(variables ...string) int {
		for _, name := range variables {
			if number, err := strconv.ParseUint(getenv(name), 0, 8); err == nil { // UCX also takes "auto"
				return int(number)
			}
		}
		return 0
	}
	s := settings{
		duration:     request.Duration,
		patience:     request.Patience,
		trafficClass: firstNumber("NCCL_IB_TC", "UCX_IB_TRAFFIC_CLASS", "NVSHMEM_IB_TRAFFIC_CLASS"),
		serviceLevel: firstNumber("NCCL_IB_SL", "UCX_IB_SL", "NVSHMEM_IB_SL"),
		pKeyIndex:    firstNumber("NCCL_IB_PKEY"),
	}
	if request.TrafficClass != nil {
		s.trafficClass = *request.TrafficClass
	}
	return s
}

// margin is the time at each end of a transfer in which perftest counts no message.
func (s settings) margin() time.Duration { return (s.duration / 4).Truncate(time.Second) }

// arguments returns those of perftest for one end.
func (s settings) arguments(task fabrictest.Task) []string {
	args := []string{
		"--ib-dev=" + task.Port.Device,
		fmt.Sprint("--ib-port=", task.Port.Number),
		fmt.Sprint("--port=", task.Receiver.Port()),
		fmt.Sprint("--qp=", queuePairs),
		fmt.Sprint("--size=", messageBytes),
		fmt.Sprint("--qp-timeout=", ackTimeout),
		fmt.Sprint("--duration=", int(s.duration.Seconds())),
		fmt.Sprint("--margin=", int(s.margin().Seconds())),
		fmt.Sprint("--sl=", s.serviceLevel),
		"--CPU-freq", // go on even if the CPU's clock cannot be measured
	}
	if task.Port.LinkLayer == rdma.Ethernet {
		// Left alone, perftest takes the first GID of the best type, which is mostly the node's.
		args = append(args, fmt.Sprint("--gid-index=", task.Port.GIDIndex), fmt.Sprint("--tclass=", s.trafficClass))
	} else {
		args = append(args, fmt.Sprint("--pkey_index=", s.pKeyIndex))
	}
	if task.Receiver.Addr().Is6() {
		args = append(args, "--ipv6-addr")
	}
	if task.Sends {
		args = append(args, task.Receiver.Addr().String())
	}
	return args
}
