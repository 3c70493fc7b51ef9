package check

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// providers gives, for a PCI driver, the name of its provider in rdma-core.
var providers = map[string]string{
	"mlx5_core": "mlx5", "mlx4_core": "mlx4", "ice": "irdma", "i40e": "irdma", "idpf": "irdma", "bnxt_en": "bnxt_re",
	"efa": "efa", "erdma": "erdma", "qede": "qedr", "cxgb4": "cxgb4", "hfi1": "hfi1verbs", "mana": "mana", "ionic": "ionic",
}

var systemLibraries = []string{"/usr/lib/*-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/local/lib", "/usr/local/lib64", "/lib/*-linux-gnu", "/lib64"}

// providers warns of each driver for which the image has no provider. An image
// without libibverbs may bring its own in some other place, so it gets no warning.
func (pod Pod) providers(devices []rdma.Device) []Finding {
	if !pod.hasLibrary("libibverbs.so.1*") {
		return nil
	}
	var findings []Finding
	var seen []string
	for _, d := range devices {
		provider := providers[d.PCI.Driver]
		if strings.HasPrefix(d.Key, "rxe-") {
			provider = "rxe"
		}
		if provider == "" || slices.Contains(seen, provider) {
			continue
		}
		seen = append(seen, provider)
		if file := "lib" + provider + "-rdmav*.so"; !pod.hasLibrary(file) && !pod.hasLibrary("libibverbs/"+file) {
			findings = append(findings, Finding{Warning, fmt.Sprintf("the image has libibverbs but not its %s provider, so programs will not find %s: "+
				"install ibverbs-providers on Debian and Ubuntu, or libibverbs on RHEL", provider, d.Name)})
		}
	}
	return findings
}

func (pod Pod) hasLibrary(pattern string) bool {
	return slices.ContainsFunc(slices.Concat(pod.LibraryPath, systemLibraries), func(dir string) bool {
		found, _ := filepath.Glob(filepath.Join(pod.Root, dir, pattern))
		return len(found) > 0
	})
}
