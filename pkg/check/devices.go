package check

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// uverbsOf returns the path of the device file that moves a device's data, or "" if the pod has no such file.
func uverbsOf(d rdma.Device) string {
	for _, f := range d.Files {
		if f.Kind == rdma.Uverbs {
			return f.Path
		}
	}
	return ""
}

func hasUverbs(d rdma.Device) bool { return uverbsOf(d) != "" }

func deviceNames(devices []rdma.Device) []string {
	var names []string
	for _, d := range devices {
		names = append(names, d.Name)
	}
	return names
}

// openDevices returns the devices whose uverbs file opens. Only the device files
// tell what the pod can use, since sysfs shows every device of the host.
func (pod Pod) openDevices(host rdma.Host, granted grants) (open []rdma.Device, findings []Finding) {
	for _, d := range only(host.Devices, hasUverbs) {
		if err := pod.tryOpen(uverbsOf(d)); err != nil {
			findings = append(findings, warningf("%s does not open: %v: %s", d.Name, err, openAdvice(err)))
			continue
		}
		open = append(open, d)
	}
	names := deviceNames(open)
	if len(open) > 0 {
		findings = append(findings, okf("devices that open: %s", strings.Join(names, ", ")))
	}
	findings = append(findings, compareWithGrants(names, granted)...)
	if len(open) == 0 {
		findings = append(findings, explainNoDevice(host, granted))
	}
	return open, findings
}

func openAdvice(err error) string {
	if errors.Is(err, fs.ErrPermission) {
		return "request an RDMA resource, because a mount of /dev/infiniband is not enough. " +
			"If the container already requests one, give the file the mode 0666 on the host"
	}
	return "its driver may have been reloaded: recreate the pod"
}

// compareWithGrants warns of the devices that open without a grant, and of the granted devices that do not open.
func compareWithGrants(open []string, granted grants) []Finding {
	var findings []Finding
	if extra := granted.notAllowed(open); len(extra) > 0 {
		findings = append(findings, warningf("open, but not granted: %s: is the pod privileged, "+
			"or does the GPU plugin run with MOFED_ENABLED? Both give a container every adapter of the node",
			strings.Join(extra, ", ")))
	}
	for _, name := range granted.missingFrom(open) {
		findings = append(findings, warningf("%s was granted, but does not open: "+
			"if the adapter was renamed or its driver was reloaded, recreate the pod", name))
	}
	return findings
}

func explainNoDevice(host rdma.Host, granted grants) Finding {
	switch {
	case len(host.Devices) == 0:
		return failuref("no RDMA device is visible in /sys/class/infiniband: " +
			"schedule the pod on a node that has one by requesting an RDMA resource, " +
			`and on that node check that "rdma system" says "netns shared"`)
	case len(granted) > 0:
		return failuref("no granted device opens")
	}
	return failuref(`no RDMA device opens in this container: request one in its resources.limits, such as "rdma/ib: 1"`)
}

// checkConnectionManager tells whether programs can connect through rdma_cm.
func (e *examination) checkConnectionManager() []Finding {
	if err := e.tryOpen("/dev/infiniband/rdma_cm"); err != nil {
		return []Finding{warningf("rdma_cm does not open: %v: "+
			"plain verbs work, but rping, NVMe-oF and much of UCX do not: "+
			`run "modprobe rdma_ucm" on the host, and keep "rdma_cm" in the pool's deviceFiles`, err)}
	}
	findings := []Finding{okf("rdma_cm opens")}
	if slices.ContainsFunc(e.ports, (*port).isInfiniBand) && !e.hasIPoIBAddress() {
		findings = append(findings, notef("the pod has no IPoIB address, "+
			"so programs that connect by IP address through rdma_cm will fail. "+
			"NCCL and most MPI libraries do not need one"))
	}
	return findings
}

func (pod Pod) hasIPoIBAddress() bool {
	for _, i := range pod.Interfaces {
		if i.IPoIB && len(i.Addresses) > 0 {
			return true
		}
	}
	return false
}
