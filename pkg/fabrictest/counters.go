package fabrictest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Counters are those of one port, by their names in sysfs.
type Counters map[string]uint64

// linkErrors count faults of the port's own link.
var linkErrors = []string{
	"symbol_error", "link_downed", "link_error_recovery", "local_link_integrity_errors", "excessive_buffer_overrun_errors",
	"port_rcv_errors", "port_rcv_remote_physical_errors", "port_rcv_constraint_errors", "port_xmit_constraint_errors",
	"port_xmit_discards", "rx_icrc_encapsulated",
}

// transportErrors count packets that were lost anywhere between the port and its partner.
var transportErrors = []string{
	// These are the names of mlx5.
	"local_ack_timeout_err", "packet_seq_err", "out_of_sequence", "implied_nak_seq_err", "duplicate_request",
	"roce_adp_retrans", "req_transport_retries_exceeded",
	// These are the names of Soft-RoCE.
	"completer_retry_err", "retry_exceeded_err", "rcvd_seq_err", "out_of_seq_request", "send_err",
}

// ErrorsSince returns the rise of each error counter that is higher than in an earlier reading.
func (c Counters) ErrorsSince(before Counters) Counters {
	rises := Counters{}
	for _, name := range slices.Concat(linkErrors, transportErrors) {
		if earlier, wasRead := before[name]; wasRead && c[name] > earlier {
			rises[name] = c[name] - earlier
		}
	}
	return rises
}

// ofLink leaves out the counters that a bad partner can raise.
func (c Counters) ofLink() Counters {
	kept := maps.Clone(c)
	maps.DeleteFunc(kept, func(name string, _ uint64) bool { return !slices.Contains(linkErrors, name) })
	return kept
}

func (c Counters) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(c)) {
		parts = append(parts, fmt.Sprintf("%s +%d", name, c[name]))
	}
	return strings.Join(parts, ", ")
}
