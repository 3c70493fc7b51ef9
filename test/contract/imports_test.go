package contract

import (
	"go/build"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// allowed lists what each package may import from pkg/, and the libraries that only it may use.
var allowed = map[string]struct{ packages, owns string }{
	"slot":     {},
	"rdma":     {owns: "netlink ghw rdmamap"},
	"selector": {packages: "rdma"},
	"config":   {"rdma selector slot", "hujson"},
	"pool":     {packages: "config rdma selector slot"},
	"plugin":   {"slot", "deviceplugin pluginregistration"},
	"node":     {owns: "client-go"},
	"cdi":      {"config pool rdma", "container-device-interface"},
	"metrics":  {"plugin pool rdma slot", "prometheus"},
	"explain":  {packages: "config pool rdma slot"},
	"check":    {packages: "rdma"},
	"daemon":   {packages: "cdi config metrics node plugin pool rdma slot"},
}

func TestImportsGoOneWay(t *testing.T) {
	dirs, _ := filepath.Glob("../../pkg/*")
	if len(dirs) != len(allowed) {
		t.Errorf("pkg/ has %d packages, and this test knows %d", len(dirs), len(allowed))
	}
	for _, dir := range dirs {
		p, err := build.ImportDir(dir, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range p.Imports {
			if !mayImport(p.Name, path) {
				t.Errorf("%s must not import %s", p.Name, path)
			}
		}
	}
}

func mayImport(importer, path string) bool {
	if name, ours := strings.CutPrefix(path, module+"pkg/"); ours {
		return slices.Contains(strings.Fields(allowed[importer].packages), name)
	}
	if strings.HasPrefix(path, module+"internal/") {
		return true
	}
	for owner, rule := range allowed {
		for library := range strings.FieldsSeq(rule.owns) {
			if strings.Contains(path, "/"+library) {
				return owner == importer
			}
		}
	}
	pure := slices.Contains([]string{"slot", "selector", "pool"}, importer)
	doesIO := slices.Contains([]string{"os", "io", "net", "log/slog", "syscall"}, path)
	return !strings.HasPrefix(path, module+"test/") && (!pure || !doesIO)
}

func TestFirstBinaryLinksNothingOfDRA(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+"cmd/k8s-rdma-shared-dp").Output()
	if err != nil || !strings.Contains(string(packages), module+"pkg/daemon") {
		t.Fatal(err)
	}
	for _, heavy := range []string{"k8s.io/dynamic-resource-allocation", "k8s.io/api/", "k8s.io/kubelet/pkg/apis/dra", module + "internal/dra"} {
		if strings.Contains(string(packages), heavy) {
			t.Errorf("it links %s", heavy)
		}
	}
}
