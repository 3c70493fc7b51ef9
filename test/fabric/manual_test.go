//go:build e2e

package fabric

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// onlyShows matches a script that the tutorial tells its reader to repeat until the output is right.
var onlyShows = regexp.MustCompile(`^kubectl (get|logs|rdma status|rdma explain)\b`)

// A terminal runs scripts one after another, and keeps the variables that they export.
type terminal struct{ dir string }

// newTerminal starts in a folder that has the chart, as a checkout does.
func newTerminal(t *testing.T) terminal {
	t.Helper()
	dir := t.TempDir()
	rig.Must(t, os.CopyFS(filepath.Join(dir, "deployment"), os.DirFS("../../deployment")))
	rig.Must(t, os.WriteFile(filepath.Join(dir, "variables"), nil, 0o600))
	return terminal{dir: dir}
}

// follow runs an example, and compares all that a reader would see.
func (term terminal) follow(e cluster.Example) error {
	script := "exec 2>&1; . ./variables\n" + e.Script + "export -p >variables"
	output, err := cluster.Run("", "env", "--chdir", term.dir, "bash", "-ec", script)
	if err == nil && !e.Matches(output) {
		err = fmt.Errorf("%sprints:\n%s\n\nThe tutorial shows:\n%s", e.Script, output, e.Output)
	}
	return err
}

// emptyCluster removes what the other tests have installed.
func emptyCluster(t *testing.T) {
	t.Helper()
	uninstall(t, "plugin")
	run(t, "", "kubectl", "label", "namespace", "default", "pod-security.kubernetes.io/enforce-")
	t.Cleanup(func() {
		run(t, "", "kubectl", "delete", "pods", "--all")
		run(t, "", "kubectl", "label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted")
	})
}

// pushImages stands in for the tutorial's "make image" and "docker push", since this cluster reaches no registry.
func pushImages(t *testing.T) {
	t.Helper()
	for _, n := range nodes {
		for _, image := range []string{"k8s-rdma-shared-dp", "k8s-rdma-shared-dp-test"} {
			n.shell(t, fmt.Sprintf("ctr --namespace k8s.io images tag --force localhost/%[1]s:dev registry.example.com/%[1]s:1", image))
		}
	}
}

func TestTheTutorial(t *testing.T) {
	examples, err := cluster.Examples("../../docs/tutorial.md")
	rig.Must(t, err)
	emptyCluster(t)
	t.Cleanup(func() { uninstall(t, "k8s-rdma-shared-dp") })
	limitRates(t)

	term := newTerminal(t)
	for _, e := range examples {
		t.Logf("%s\n%s", e.Heading, e.Script)
		switch {
		case strings.HasPrefix(e.Script, "make image "):
			pushImages(t)
		case onlyShows.MatchString(e.Script):
			rig.Must(t, cluster.Eventually(func() error { return term.follow(e) }))
		default:
			rig.Must(t, term.follow(e))
		}
	}
	if len(examples) == 0 {
		t.Error("the tutorial has no command")
	}
}

func TestTheRecipeForHostNetwork(t *testing.T) {
	emptyCluster(t)
	limitRates(t)
	_, recipe, _ := strings.Cut(run(t, "", "cat", "../../docs/recipes.md"), "## hostNetwork\n")
	config := regexp.MustCompile("(?s)```json\n(.*?)```").FindStringSubmatch(recipe)[1]
	// Soft-RoCE joins only a pool that asks for it.
	config = strings.Replace(config, `"linkTypes"`, `"kinds": ["software"], "linkTypes"`, 1)
	run(t, `{"config": `+config+"}", "helm", append([]string{"install", "--namespace", "kube-system", "--values", "-", "plugin"}, thisChart...)...)
	t.Cleanup(func() { uninstall(t, "plugin") })
	awaitPlugins(t, cluster.PluginImage)
	awaitSlots(t, "rdma/roce", "63")

	start := func(name string, n node, command string) {
		pod := strings.NewReplacer(
			"host-network-example", name,
			"restartPolicy:", "nodeName: "+n.name+"\n  restartPolicy:",
			"example.com/your-job:1", "localhost/k8s-rdma-shared-dp-test:dev",
			"your-program", strings.Join(strings.Fields(command), ", "),
		).Replace(run(t, "", "cat", "../../deployment/examples/host-network.yaml"))
		run(t, pod, "kubectl", "create", "--filename", "-")
	}
	// With --rdma_cm, the client can come before the server listens for its second connection, and then crashes.
	const perftest = "ib_write_bw --iters=100 -F"
	start("server", nodeA, perftest)
	nodeA.await(t, "ss -ltn | grep :18515")
	start("client", nodeB, perftest+" "+nodeA.ip())
	await(t, "Succeeded Succeeded", "get", "pods", "--output", "jsonpath={.items[*].status.phase}")
	expectIn(t, run(t, "", "kubectl", "logs", "client"), "192.168.20.2 on rail0", "set NCCL_IB_HCA==rxe0:1,rxe1:1", ":192:168:20:01", " 65536 100 ")
}
