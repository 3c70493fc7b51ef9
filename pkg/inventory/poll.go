package inventory

import (
	"context"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// poll reads the facts that change without an event: the summary, and the ports
// of the devices in the plan. It reports whether a scan is due.
func (s *scanner) poll(ctx context.Context, host rdma.Host, plan Plan) (scanDue bool) {
	jobs := []func(){s.summaryJob()}
	for _, d := range host.Devices {
		device := s.devices[d.Dir]
		if device == nil || d.Unidentified {
			continue
		}
		// A device that did not answer is polled even if it is in no pool, to see when it recovers.
		reads, isPlanned := plan.Poll[d.Key]
		if isPlanned || d.Unanswered {
			jobs = append(jobs, device.read(func(last rdma.Device, set func(rdma.Device)) {
				set(s.tree.withPortStates(last, reads))
			}))
		}
	}
	runJobs(ctx, jobs, usualPatience, s.lateAnswer)
	return s.lastScanIsIncomplete() || s.summaryHasChanged() || s.hasMovedDevice()
}

// hasMovedDevice reports whether the folder of a polled device is gone. That is the
// only sign of two devices that have swapped names, since the summary stays the same.
func (s *scanner) hasMovedDevice() bool {
	isUnknown := func(p rdma.Port) bool { return p.State == rdma.Unknown }
	for dir, device := range s.devices {
		if slices.ContainsFunc(device.get().value.Ports, isUnknown) && !s.tree.exists(dir) {
			return true
		}
	}
	return false
}

func (s *scanner) summaryJob() func() {
	return s.summary.read(func(_ *summary, set func(*summary)) {
		present, _, err := s.tree.summary()
		if err != nil {
			set(nil)
			return
		}
		set(&present)
	})
}

// lastScanIsIncomplete reports whether the last scan must be repeated, even if the host has not changed.
func (s *scanner) lastScanIsIncomplete() bool {
	listed := s.listing.get()
	if listed.late || listed.value.err != nil {
		return true
	}
	// If the listing ended after the scan had stopped waiting, its new devices have no source yet.
	hasUntrackedDevices := len(s.devices) != len(listed.value.entries)
	netlinkHasFailed := s.linkFactsFailed.Load() || s.routesFailed.Load()
	return hasUntrackedDevices || netlinkHasFailed || listed.value.files.hasUnknownOwner()
}

// summaryHasChanged reports whether the polled summary differs from that of the last
// scan. A summary that fails or is late counts as changed.
func (s *scanner) summaryHasChanged() bool {
	polled := s.summary.get()
	switch {
	case polled.late:
		return true
	case !polled.known:
		return false // the first poll is still running
	case polled.value == nil:
		return true
	}
	return !polled.value.equal(s.listing.get().value.summary)
}

// differs reports whether a poll has found anything that host does not show.
// It is much cheaper than putting a new host together and comparing that.
func (s *scanner) differs(host rdma.Host) bool {
	return slices.ContainsFunc(host.Devices, s.deviceDiffers)
}

func (s *scanner) deviceDiffers(d rdma.Device) bool {
	device := s.devices[d.Dir]
	if device == nil {
		return true
	}
	r := device.get()
	switch {
	case !r.deadline.IsZero():
		return true // a read is still running, and the caller must learn its deadline
	case r.late != d.Unanswered:
		return true
	case r.late:
		return false // the host shows no port states for this device
	}
	return !slices.Equal(r.value.Ports, d.Ports)
}
