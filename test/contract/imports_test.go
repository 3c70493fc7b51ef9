package contract

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// layers lists the packages of pkg/ from the bottom up. A star marks one that is pure.
var layers = []string{
	"rdma* slot* wording* wake hookturn",
	"selector* fabrictest* journal",
	"config* hostfs",
	"grant* inventory kubelet",
	"pool* hook",
	"report* cdi check",
	"holders fleet* perftest",
	"deviceplugin node kubectl",
	"dra metrics",
	"daemon",
	"cli",
}

// reachesTheHost matches the packages through which a program gets to a file, a socket or the hardware.
var reachesTheHost = regexp.MustCompile(`^(os|net|syscall|path/filepath|io/ioutil)(/|$)|x/sys|netlink|ghw|rdmamap|fsnotify|grpc`)

// importsOf returns the imports of the binaries, and of all that they link apart from Go's own packages.
func importsOf(t *testing.T) map[string][]string {
	t.Helper()
	const format = `{{if not .Standard}}{{.ImportPath}} {{join .Imports " "}}{{end}}`
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", format, module+"cmd/...", module+"pkg/...").Output()
	rig.Must(t, err)
	imports := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		words := strings.Fields(line)
		imports[words[0]] = words[1:]
	}
	return imports
}

func TestImportsGoDownAndPurePackagesReachNoHost(t *testing.T) {
	imports, layerOf := importsOf(t), map[string]int{}
	var expectPure func(chain, path string)
	expectPure = func(chain, path string) {
		if reachesTheHost.MatchString(path) && path != "net/netip" {
			t.Errorf("%s is not pure", chain)
			return
		}
		for _, next := range imports[path] {
			expectPure(chain+" > "+next, next)
		}
	}
	for i, layer := range layers {
		for name := range strings.FieldsSeq(layer) {
			name, pure := strings.CutSuffix(name, "*")
			if layerOf[module+"pkg/"+name] = i + 1; pure {
				expectPure(name, module+"pkg/"+name)
			}
		}
	}
	for path, list := range imports {
		if !strings.HasPrefix(path, module+"pkg/") {
			continue
		}
		for _, next := range list {
			if layerOf[path] == 0 || layerOf[next] >= layerOf[path] || strings.HasPrefix(next, module+"test/") {
				t.Errorf("%s, in layer %d, imports %s", path, layerOf[path], next)
			}
		}
	}
}

func TestFirstBinaryLinksNothingOfDRA(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+"cmd/k8s-rdma-shared-dp").Output()
	if err != nil || !strings.Contains(string(packages), module+"pkg/daemon") {
		t.Fatal(err)
	}
	for _, heavy := range []string{"k8s.io/dynamic-resource-allocation", "k8s.io/api/", "k8s.io/kubelet/pkg/apis/dra", module + "pkg/dra"} {
		if strings.Contains(string(packages), heavy) {
			t.Errorf("it links %s", heavy)
		}
	}
}

func TestTheNodesProgramsLinkNothingOfKubectl(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+"cmd/"+plain, module+"cmd/"+dra).Output()
	rig.Must(t, err)
	for _, heavy := range []string{module + "pkg/kubectl", module + "pkg/fleet", "k8s.io/cli-runtime", "k8s.io/client-go/tools/remotecommand"} {
		if strings.Contains(string(packages), heavy) {
			t.Errorf("they link %s", heavy)
		}
	}
}

// The pure packages build for any system.
func TestKubectlImportsOnlyPurePackages(t *testing.T) {
	all := strings.Fields(strings.Join(layers, " "))
	for _, path := range importsOf(t)[module+"pkg/kubectl"] {
		if name, isOurs := strings.CutPrefix(path, module+"pkg/"); isOurs && !slices.Contains(all, name+"*") {
			t.Errorf("it imports %s", name)
		}
	}
}
