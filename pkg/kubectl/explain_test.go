package kubectl

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubeapi"
)

func TestExplainShowsTheReportOfOneNode(t *testing.T) {
	f := newFixture(t, 4)
	f.reports["plugin-n2"].Problems = []report.Problem{deadLink}
	f.reports["plugin-n3"].Running = false
	f.answer("plugin-n4", kubeapi.Output{Stderr: "it breaks", ExitCode: 1})
	f.AddNode("bare")

	f.run("explain", "node/n1").expect(0, "Node n1\nrdma/ib: 4 of 4 slots healthy", "source the running plugin")
	f.run("explain", "n1", "-o", "json").expect(0, `"node": "n1"`)
	f.run("explain", "n2").expect(1, "Node n2")
	f.run("explain", "n3").expect(2, "Node n3", "warning: the running plugin does not answer")
	f.run("explain", "n4").expect(2, "error: n4: the plugin's pod cannot be asked: it breaks")
	f.run("explain", "bare").expect(2, `"bare" has no pod of the plugin in any namespace`)
	f.run("explain", "n9").expect(2, `there is no node "n9"`)

	f.allowOnly(kubeapi.Namespace)
	f.run("explain", "n1", "-n", kubeapi.Namespace).expect(0)
	f.run("explain", "n1").expect(2, "give the plugin's namespace with -n")
}
