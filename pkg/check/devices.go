package check

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func uverbsOf(d rdma.Device) string {
	if i := slices.IndexFunc(d.Files, func(f rdma.File) bool { return f.Kind == rdma.Uverbs }); i >= 0 {
		return d.Files[i].Path
	}
	return ""
}

func (e *examination) try(file string) error { return e.Open(filepath.Join(e.Root, file)) }

// openDevices goes by device files, since sysfs shows every device of the host.
func (e *examination) openDevices(host rdma.Host) {
	var names, extra []string
	for _, d := range host.Devices {
		if uverbsOf(d) == "" {
			continue
		}
		if err := e.try(uverbsOf(d)); err != nil {
			e.say(Warning, fmt.Sprintf("%s does not open: %v: %s", d.Name, err, openAdvice(err)))
			continue
		}
		e.open, names = append(e.open, d), append(names, d.Name)
		if !e.mayUse(d.Name) {
			extra = append(extra, d.Name)
		}
	}
	if len(names) > 0 {
		e.say(OK, "devices that open: "+strings.Join(names, ", "))
	}
	if len(extra) > 0 {
		e.say(Warning, "open, but not granted: "+strings.Join(extra, ", ")+
			": is the pod privileged, or does the GPU plugin run with MOFED_ENABLED? Either undoes per-device grants")
	}
	for _, g := range e.grants {
		for _, name := range g.devices {
			if !slices.Contains(names, name) {
				e.say(Warning, name+" was granted, but does not open: if it was renamed or its driver reloaded since, recreate the pod")
			}
		}
	}
	switch {
	case len(names) > 0:
	case len(host.Devices) == 0:
		e.say(Failure, `no RDMA device is visible in /sys/class/infiniband: schedule the pod on a node that has one by requesting `+
			`an RDMA resource, and on that node check that "rdma system" says "netns shared"`)
	case len(e.grants) > 0:
		e.say(Failure, "no granted device opens")
	default:
		e.say(Failure, `no RDMA device opens in this container: request one in its resources.limits, such as "rdma/ib: 1"`)
	}
}

func openAdvice(err error) string {
	if errors.Is(err, fs.ErrPermission) {
		return "request an RDMA resource, as a mount of /dev/infiniband is not enough; if the container has, give the file mode 0666 on the host"
	}
	return "its driver may have been reloaded: recreate the pod"
}

func (e *examination) connectionManager() {
	if err := e.try("/dev/infiniband/rdma_cm"); err != nil {
		e.say(Warning, fmt.Sprintf(`rdma_cm does not open: %v: plain verbs work, but rping, NVMe-oF and much of UCX do not: `+
			`run "modprobe rdma_ucm" on the host, and keep "rdma_cm" in the pool's deviceFiles`, err))
		return
	}
	e.say(OK, "rdma_cm opens")
	hasIPoIB := slices.ContainsFunc(slices.Collect(maps.Values(e.Interfaces)), func(i Interface) bool { return i.IPoIB && len(i.Addresses) > 0 })
	if !hasIPoIB && slices.ContainsFunc(e.ports, func(p *port) bool { return p.LinkLayer == rdma.InfiniBand }) {
		e.say(Note, "the pod has no IPoIB address, so programs that connect by IP address through rdma_cm will fail. NCCL and most MPI libraries do not need one")
	}
}

// sharp warns if the job turns SHARP on, and no umad file opens.
func (e *examination) sharp() {
	settings := e.settingsOf("nccl")
	i := slices.IndexFunc(sharpSwitches, func(name string) bool { return settings[name] != "" && settings[name] != "0" })
	opens := func(f rdma.File) bool { return f.Kind == rdma.Umad && e.try(f.Path) == nil }
	if i >= 0 && !slices.ContainsFunc(e.open, func(d rdma.Device) bool { return slices.ContainsFunc(d.Files, opens) }) {
		e.say(Warning, sharpSwitches[i]+` turns SHARP on, but no umad file opens, so the job may go on more slowly without SHARP: `+
			`request a pool that has "umad" in its deviceFiles, and run as root`)
	}
}

var sharpSwitches = []string{"NCCL_COLLNET_ENABLE", "HCOLL_ENABLE_SHARP", "SHARP_COLL_ENABLE_SAT"}
