package config

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// slowSlots is where kubelet's admission of a pod starts to take noticeably longer.
const slowSlots = 10_000

// pool reads an entry of configList.
func (r *report) pool(entry field) Pool {
	r.subject = "a pool: "
	if name := entry.member("resourceName").scalar(); name != "" {
		r.subject = "pool " + wording.Quote(name) + ": "
	}
	if entry.kind() != '{' {
		r.wrong(field{"the entry", entry.Value}, `write an object, as {"resourceName": ...}`)
		return Pool{}
	}
	f := r.object(entry, poolSection)
	p := Pool{
		Exclude:      r.selector(f["exclude"], true),
		NodeSelector: r.nodeSelector(f["nodeSelector"]),
		Health:       r.health(f["health"]),
		NUMAHints:    r.flag(f["numaHints"], false),
		DeviceFiles:  r.deviceFiles(f["deviceFiles"]),

		SkipStartCheck: !r.flag(f["startCheck"], true),
		WithholdUplink: r.flag(f["withholdUplink"], false),
	}
	p.Prefix, p.Name = r.resource(entry, f["resourcePrefix"], f["resourceName"])
	p.Include = r.include(entry, f["selectors"], f["devices"])
	if mode := f["allocationMode"]; !mode.absent() {
		p.PerDevice = r.choice(mode, "", "allDevices", "perDevice") == "perDevice"
	}
	for _, item := range f["envPresets"].items() {
		if preset := Preset(r.choice(item, "", PresetNames()...)); !slices.Contains(p.EnvPresets, preset) {
			p.EnvPresets = append(p.EnvPresets, preset)
		}
	}
	for _, item := range f["apis"].items() {
		p.APIs = append(p.APIs, API(r.choice(item, "", string(DevicePlugin), string(DRA))))
	}
	if len(p.APIs) == 0 {
		p.APIs = []API{DevicePlugin}
	}
	p.Env = r.env(f["env"])
	p.Memlock, p.Networks = r.memlock(f["memlock"]), r.networks(f["networks"])
	p.Slots = r.slots(entry, f["rdmaHcaMax"], p)
	return p
}

func (r *report) slots(entry, f field, p Pool) int {
	before := r.faults
	list := []slot.Range{{End: r.count(f, 0, 0), NUMANode: slot.NoNUMANode}}
	if p.NUMAHints {
		list[0].NUMANode = 1
	}
	var each string
	if p.PerDevice { // the daemon checks again with the devices that it finds
		list[0].Prefix, each = "0000:00:00.0-", " for one device, and less for more"
	}
	switch n := list[0].End; {
	case r.faults > before:
	case f.absent():
		r.fault(entry.StartOffset, "there is no rdmaHcaMax: set it to the number of pods that may share the pool, or to 0 to park it")
	case n == 0:
		r.warn(f.StartOffset, "rdmaHcaMax is 0, so no pod can get this resource: set it to the number of pods that may share it")
	case !slot.Fits(list):
		r.wrong(f, fmt.Sprintf("the list of slots would pass kubelet's limit of 4 MiB: the largest that fits is %d%s", slot.MostThatFit(list), each))
	case n > slowSlots:
		r.warn(f.StartOffset, fmt.Sprintf("rdmaHcaMax is %d, and above %d slots kubelet admits pods slowly: lower it", n, slowSlots))
	}
	return list[0].End
}

// include reads selectors, or devices, which is short for its ifNames.
func (r *report) include(entry, selectors, devices field) selector.Selector {
	before := r.faults
	include := r.selector(selectors, false)
	names := r.values(devices, selector.IfNames, false)
	switch {
	case len(names) > 0 && len(include) > 0:
		r.fault(devices.StartOffset, "both devices and selectors are given: move the devices into selectors, as ifNames")
	case len(names) > 0:
		return selector.Selector{selector.IfNames: names}
	case len(include) == 0 && r.faults == before:
		r.fault(max(selectors.StartOffset, entry.StartOffset),
			`there is no known selector with a value, which never means all devices: write, say, "selectors": {"linkTypes": ["infiniband"]}`)
	}
	return include
}

func (r *report) selector(f field, excludes bool) selector.Selector {
	fields := r.object(f, selectorSection)
	s := selector.Selector{}
	for _, key := range selector.Keys() {
		if values := r.values(fields[string(key)], key, excludes); len(values) > 0 {
			s[key] = values
		}
	}
	return s
}

// values reads one selector. A value that can never match would widen the pool if
// it excludes, and empty it if the key has no other. Elsewhere it only warns.
func (r *report) values(f field, key selector.Key, excludes bool) []string {
	var values []string
	items, errs := f.items(), map[int]error{}
	for i, item := range items {
		value, err := key.Normalize(item.scalar())
		if err != nil {
			value, errs[i] = item.scalar(), err
		}
		values = append(values, value)
	}
	for i, item := range items {
		switch err := errs[i]; {
		case !item.isScalar():
			r.wrong(item, `write a list of strings, as ["a", "b"]`)
		case err == nil:
		case excludes || len(errs) == len(items):
			r.wrong(item, err.Error())
		default:
			r.warn(item.StartOffset, fmt.Sprintf("%s has %s, which matches nothing: %v", f.key, item.shown(), err))
		}
	}
	return values
}

func (r *report) health(f field) *Health {
	if f.kind() == 'f' {
		return nil
	}
	var fields map[string]field
	if f.kind() != 't' {
		fields = r.object(f, healthSection)
	}
	h := &Health{MinActive: AllDevices, OnlyDownCounts: f.absent(), Grace: r.seconds(fields["gracePeriodSeconds"], 10)}
	if least := fields["minActiveDevices"]; !strings.EqualFold(least.scalar(), "all") {
		least.key += `, unless "all",`
		h.MinActive = r.count(least, 1, 1)
	}
	if rate := fields["minRateGbps"]; !rate.absent() {
		var err error
		if h.MinRateGbps, err = strconv.ParseFloat(rate.scalar(), 64); err != nil || !(h.MinRateGbps >= 0) || math.IsInf(h.MinRateGbps, 0) {
			r.wrong(rate, "write a number of Gb/s with no unit, such as 400")
		}
	}
	h.LimitsFlaps = !fields["maxFlaps"].absent()
	h.MaxFlaps = r.count(fields["maxFlaps"], 0, 0)
	return h
}

func (r *report) deviceFiles(f field) []rdma.FileKind {
	all := []string{string(rdma.Uverbs), string(rdma.RDMACM), string(rdma.Umad), string(rdma.Issm), string(rdma.Ucm)}
	var names []string
	for _, item := range f.items() {
		names = append(names, r.choice(item, "", all...))
	}
	if len(names) > 0 && !slices.Contains(names, string(rdma.Uverbs)) && !slices.Contains(names, "") {
		r.warn(f.StartOffset, `deviceFiles lacks "uverbs", without which a pod cannot move data: add it`)
	}
	var kinds []rdma.FileKind
	for _, name := range all {
		if len(names) == 0 && !rdma.FileKind(name).Manages() || slices.Contains(names, name) {
			kinds = append(kinds, rdma.FileKind(name))
		}
	}
	return kinds
}
