package config

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// slowSlots is the number of slots above which kubelet takes noticeably longer to admit a pod.
const slowSlots = 10_000

// pool reads an entry of configList.
func (r *report) pool(entry field) Pool {
	r.subject = subjectOf(entry)
	if entry.kind() != objectKind {
		r.wrong(entry.calledBy("the entry"), `write an object, as {"resourceName": ...}`)
		return Pool{}
	}
	fields := r.object(entry, poolSection)

	var p Pool
	p.Exclude = r.selector(fields["exclude"], excluding)
	p.NodeSelector = r.nodeSelector(fields["nodeSelector"])
	p.Health = r.health(fields["health"])
	p.NUMAHints = r.flag(fields["numaHints"], false)
	p.DeviceFiles = r.deviceFiles(fields["deviceFiles"])
	p.SkipStartCheck = !r.flag(fields["startCheck"], true)
	p.WithholdUplink = r.flag(fields["withholdUplink"], false)
	p.Prefix, p.Name = r.resource(entry, fields["resourcePrefix"], fields["resourceName"])
	p.Include = r.include(entry, fields["selectors"], fields["devices"])
	p.PerDevice = r.isPerDevice(fields["allocationMode"])
	p.EnvPresets = r.envPresets(fields["envPresets"])
	p.APIs = r.apis(fields["apis"])
	p.Env = r.env(fields["env"])
	p.Memlock = r.memlock(fields["memlock"])
	p.Networks = r.networks(fields["networks"])
	p.TCPOnRails = r.tcpOnRails(fields["tcpOnRails"], fields["networks"])
	p.Slots = r.slots(entry, fields["rdmaHcaMax"], p)
	return p
}

// subjectOf returns the words that start each message about an entry.
func subjectOf(entry field) string {
	name := entry.member("resourceName").scalar()
	if name == "" {
		return "a pool: "
	}
	return "pool " + wording.Quote(name) + ": "
}

// isPerDevice reads allocationMode.
func (r *report) isPerDevice(mode field) bool {
	if mode.absent() {
		return false
	}
	return r.choice(mode, "allDevices", "perDevice") == "perDevice"
}

func (r *report) apis(f field) []API {
	var apis []API
	for _, item := range f.items() {
		name := r.choice(item, string(DevicePlugin), string(DRA))
		if !slices.Contains(apis, API(name)) {
			apis = append(apis, API(name))
		}
	}
	if len(apis) == 0 {
		return []API{DevicePlugin}
	}
	return apis
}

// slots reads rdmaHcaMax. How many slots fit depends on the pool's NUMAHints and PerDevice.
func (r *report) slots(entry, f field, p Pool) int {
	if f.absent() {
		r.fault(entry.StartOffset,
			"there is no rdmaHcaMax: set it to the number of pods that may share the pool, or to 0 to turn the pool off")
		return 0
	}
	start := r.mark()
	count := r.count(f, 0)
	if r.hasFaultSince(start) {
		return 0
	}
	list := sampleSlotList(p, count)
	switch {
	case count == 0:
		r.warn(f.StartOffset,
			"rdmaHcaMax is 0, so no pod can get this resource: set it to the number of pods that may share it")
	case !slot.Fits(list):
		fix := fmt.Sprintf("the list of slots would pass kubelet's limit of 4 MiB: the largest that fits is %d",
			slot.MostThatFit(list))
		if p.PerDevice {
			fix += " for one device, and less for more"
		}
		r.wrong(f, fix)
	case count > slowSlots:
		r.warn(f.StartOffset, fmt.Sprintf(
			"rdmaHcaMax is %d, and above %d slots kubelet admits pods slowly: lower it", count, slowSlots))
	}
	return count
}

// sampleSlotList returns the list that kubelet would get for a pool with one device.
// The daemon checks the length again, with the devices that it finds.
func sampleSlotList(p Pool, count int) []slot.Range {
	slots := slot.Range{End: count, NUMANode: slot.NoNUMANode}
	if p.NUMAHints {
		slots.NUMANode = 1
	}
	if p.PerDevice {
		slots.Prefix = "0000:00:00.0-"
	}
	return []slot.Range{slots}
}

// deviceFiles reads the kinds of device files, and returns them in a fixed order.
// The default is every kind that cannot manage the fabric.
func (r *report) deviceFiles(f field) []rdma.FileKind {
	kinds := []rdma.FileKind{rdma.Uverbs, rdma.RDMACM, rdma.Umad, rdma.Issm, rdma.Ucm}
	items := f.items()
	if len(items) == 0 {
		return slices.DeleteFunc(kinds, rdma.FileKind.Manages)
	}
	start := r.mark()
	names := stringsOf(kinds)
	listed := map[rdma.FileKind]bool{}
	for _, item := range items {
		name := r.choice(item, names...)
		listed[rdma.FileKind(name)] = true
	}
	if !listed[rdma.Uverbs] && !r.hasFaultSince(start) { // a faulty item may be a misspelt "uverbs"
		r.warn(f.StartOffset, `deviceFiles lacks "uverbs", without which a pod cannot move data: add it`)
	}
	var chosen []rdma.FileKind
	for _, kind := range kinds {
		if listed[kind] {
			chosen = append(chosen, kind)
		}
	}
	return chosen
}
