//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestTheManualPreviewsAnEditOfTheInstalledChart(t *testing.T) {
	const values = `config: {configList: [{resourceName: ib, rdmaHcaMax: 8, selectors: {linkTypes: [infiniband]}}]}`
	chart, project := copyChart(t, newHost(t, 2), shippedChart), t.TempDir()
	must(t, os.CopyFS(project+"/deployment/helm/"+release, os.DirFS(chart)))
	must(t, os.WriteFile(project+"/my-values.yaml", []byte(values), 0o644))
	installChart(t, chart, "--values", project+"/my-values.yaml")
	awaitAllocatable(t, "rdma/ib", "8")
	awaitReady(t)

	// The section has two shell blocks, and stepsOf would return only the first.
	examples, err := cluster.Examples("../../docs/pools.md")
	must(t, err)
	script := "PATH=$SANDBOX:$PATH\n"
	for _, e := range examples {
		if e.Heading == "Preview an edit" {
			script += strings.ReplaceAll(e.Script, "=NODE", "=node")
		}
	}
	preview := func(from, to string) (string, error) {
		must(t, os.WriteFile(project+"/my-values.yaml", []byte(replaceOnce(t, values, from, to)), 0o644))
		return cluster.Run("", "env", "--chdir", project, "sh", "-ec", script)
	}

	output, err := preview("[infiniband]", "[infiniband], rdmaDevices: [mlx5_0]")
	must(t, err)
	expectIn(t, output, "+selectors.rdmaDevices=mlx5_0", "-mlx5_1")
	_, err = preview("[infiniband]", "[roce]")
	expectIn(t, fmt.Sprint(err), "rdma/ib would lose all")
}

// It needs no cluster. It runs the last step of the manual's workflow, in a repository with three kinds of node.
func TestTheManualsGatePassesASoundEditAndFailsOneThatEmptiesAPool(t *testing.T) {
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ Run string } }
	}
	block := regexp.MustCompile("(?s)```yaml\n(on: pull_request.*?)```").FindStringSubmatch(readFile(t, "../../docs/pools.md"))
	must(t, yaml.Unmarshal([]byte(block[1]), &workflow))
	steps := workflow.Jobs["rdma"].Steps

	repository := t.TempDir()
	must(t, os.CopyFS(repository+"/chart", os.DirFS(shippedChart)))
	inRepository := func(script string) (string, error) {
		return cluster.Run("", "bash", "-eo", "pipefail", "-c", "PATH=$SANDBOX:$PATH; cd "+repository+"; "+script)
	}
	for name, adapters := range map[string][]fakehost.Adapter{
		"h100": fakehost.GPUNode(8), "cpu": nil, "a100": {{Name: "mlx5_0", PCI: "0000:3b:00.0", ID: "15b3:101b"}},
	} {
		host := fakehost.New(t.TempDir())
		host.Add(adapters...)
		_, err := inRepository(fmt.Sprintf("mkdir -p snapshots; k8s-rdma-shared-dp snapshot --host-root %s snapshots/%s.tar.gz; echo gpu=%[2]s >snapshots/%[2]s.labels", host.Root, name))
		must(t, err)
	}
	const values = `config: {configList: [{resourceName: ib, rdmaHcaMax: 8, nodeSelector: {gpu: h100}, selectors: {deviceIDs: ["1021"]}, health: {minActiveDevices: 8}},
  {resourceName: ib, rdmaHcaMax: 8, selectors: {deviceIDs: ["101b"]}}]}`
	commit := func(text string) {
		must(t, os.WriteFile(repository+"/values.yaml", []byte(text), 0o644))
		_, err := inRepository("git init -q; git add values.yaml; git -c user.name=test -c user.email=test@example.com commit -qm edit")
		must(t, err)
	}
	for _, c := range []struct{ from, to, shows, failsOn string }{
		{"minActiveDevices: 8", "minActiveDevices: 7", "+health.minActiveDevices=7", ""},
		{"101b", "101d", "+selectors.deviceIDs=101d", `(?s)== a100[^F]*FAIL  rdma/ib would lose all[^F]*== cpu[^F]*$`},
		{"health", "heatlh", "would refuse this edit", "heatlh"},
	} {
		commit(values)
		commit(replaceOnce(t, values, c.from, c.to))
		output, err := inRepository(steps[len(steps)-1].Run)
		if expectIn(t, output+fmt.Sprint(err), c.shows); (err != nil) != (c.failsOn != "") || !regexp.MustCompile(c.failsOn).MatchString(fmt.Sprint(err)) {
			t.Errorf("with %s: %s %v", c.to, output, err)
		}
	}
}
