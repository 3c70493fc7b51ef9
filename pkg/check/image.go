package check

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// providers gives, for a PCI driver, the name of its provider in rdma-core.
var providers = map[string]string{
	"bnxt_en":   "bnxt_re",
	"cxgb4":     "cxgb4",
	"efa":       "efa",
	"erdma":     "erdma",
	"hfi1":      "hfi1verbs",
	"i40e":      "irdma",
	"ice":       "irdma",
	"idpf":      "irdma",
	"ionic":     "ionic",
	"mana":      "mana",
	"mlx4_core": "mlx4",
	"mlx5_core": "mlx5",
	"qede":      "qedr",
}

// libraryFolders are the usual places of shared libraries, as patterns.
var libraryFolders = []string{
	"/usr/lib/*-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/local/lib", "/usr/local/lib64",
	"/lib/*-linux-gnu", "/lib64",
}

const installProviders = "install ibverbs-providers on Debian and Ubuntu, or libibverbs on RHEL"

// checkImage tells whether the image's libibverbs can drive the adapters.
// It never gives a failure, since a job may bring its own libibverbs.
func (e *examination) checkImage() []Finding {
	members := membersOf(e.ports)
	output, ran := e.run("ibv_devices")
	if ran {
		return checkListedDevices(members, output)
	}
	return e.checkLibraryFiles(members)
}

// checkListedDevices warns of each device that is not in the output of ibv_devices.
func checkListedDevices(members []pool.Member, output string) []Finding {
	listed := strings.Fields(output)
	var findings []Finding
	for _, m := range members {
		if !slices.Contains(listed, m.Device.Name) {
			findings = append(findings, warningf("the image's ibv_devices does not list %s, "+
				"so its libibverbs has no provider for it, or one that does not fit this kernel: "+
				"%s, in a version that suits the node's driver", m.Device.Name, installProviders))
		}
	}
	return findings
}

// checkLibraryFiles looks for the files of libibverbs, and of the provider for each device.
func (pod Pod) checkLibraryFiles(members []pool.Member) []Finding {
	if !pod.hasLibrary("libibverbs.so.1*") {
		return []Finding{notef("the image has no libibverbs in the usual places. "+
			"Unless the job brings its own, NCCL and UCX will find no adapter: %s", installProviders)}
	}
	var findings []Finding
	for _, m := range members {
		provider := providerOf(m.Device)
		if provider != "" && !pod.hasProvider(provider) {
			findings = append(findings, warningf(
				"the image has libibverbs but not its %s provider, so programs will not find those adapters: %s",
				provider, installProviders))
		}
	}
	return findings
}

// providerOf returns the name of a device's provider, or "" if it is not known.
func providerOf(d rdma.Device) string {
	if strings.HasPrefix(d.Key, "rxe-") {
		return "rxe" // Soft-RoCE has no PCI driver
	}
	return providers[d.PCI.Driver]
}

func (pod Pod) hasProvider(provider string) bool {
	pattern := "lib" + provider + "-rdmav*.so"
	return pod.hasLibrary(pattern) || pod.hasLibrary("libibverbs/"+pattern)
}

func (pod Pod) hasLibrary(pattern string) bool {
	folders := slices.Concat(filepath.SplitList(pod.Env["LD_LIBRARY_PATH"]), libraryFolders)
	return slices.ContainsFunc(folders, func(folder string) bool {
		found, _ := filepath.Glob(filepath.Join(pod.Root, folder, pattern))
		return len(found) > 0
	})
}
