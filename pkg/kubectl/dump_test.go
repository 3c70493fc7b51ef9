package kubectl

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubeapi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// unpack returns the files of an archive by their paths.
func unpack(t *testing.T, archive string) map[string]string {
	t.Helper()
	unzipped, err := gzip.NewReader(strings.NewReader(archive))
	rig.Must(t, err)
	files, reader := map[string]string{}, tar.NewReader(unzipped)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		rig.Must(t, err)
		content, err := io.ReadAll(reader)
		rig.Must(t, err)
		files[header.Name] = string(content)
	}
}

func pathsOf(files map[string]string) string {
	return strings.Join(slices.Sorted(maps.Keys(files)), " ")
}

func TestADumpHasTheFilesOfEachNode(t *testing.T) {
	f := newFixture(t, 2)
	f.Nodes[0].Annotations = map[string]string{"token": "hunter2"}
	f.Pods[0].Status.ContainerStatuses[0].RestartCount = 1
	r := f.run("dump", "-", "-l", "kubernetes.io/hostname=n1")
	files := unpack(t, r.stdout)
	r.stdout = ""
	r.expect(0, "Nodes with a report: 1.")

	expectEqual(t, pathsOf(files), "dump.json nodes/n1/config.json nodes/n1/explain.json nodes/n1/node.json "+
		"nodes/n1/plugin-n1.log nodes/n1/plugin-n1.previous.log nodes/n1/snapshot.tar.gz")
	expectEqual(t, files["nodes/n1/explain.json"], jsonOf(soundReport()))
	expectEqual(t, files["nodes/n1/config.json"], `{"configList": []}`)
	expectEqual(t, files["nodes/n1/snapshot.tar.gz"], "the snapshot of plugin-n1")
	expectEqual(t, files["nodes/n1/plugin-n1.log"], "the log of plugin-n1, previous: false\n")
	expectEqual(t, files["nodes/n1/plugin-n1.previous.log"], "the log of plugin-n1, previous: true\n")
	if node := files["nodes/n1/node.json"]; strings.Contains(node, "hunter2") || !strings.Contains(node, `"rdma/ib": "4"`) {
		t.Error("the Node is", node)
	}
}

func TestADumpGoesOnWithoutWhatItCannotGetAndReadsNoSecret(t *testing.T) {
	f := newFixture(t, 12)
	f.Pods[0].Spec.Volumes[1].VolumeSource = corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "config"}}
	f.reports["plugin-n1"].Devices[1].Ports[0].State = "NOT_ANSWERING"
	f.forbid("pods/log")
	file := filepath.Join(t.TempDir(), "dump.tar.gz")

	f.run("dump", file).expect(2,
		"missing n1: snapshot.tar.gz: mlx5_1 does not answer",
		"missing n1: plugin-n1.log: you lack the right to get pods/log in the namespace kube-system",
		"missing 3 more, which dump.json lists", "Nodes with a report: 12.")
	archive, err := os.ReadFile(file)
	rig.Must(t, err)
	files := unpack(t, string(archive))
	if files["nodes/n1/config.json"] != "" || files["nodes/n2/config.json"] == "" || !strings.Contains(files["dump.json"], "plugin-n12.log") {
		t.Error("the dump has", pathsOf(files))
	}
	expectEqual(t, strings.Join(f.commandsOf("plugin-n1"), "\n"), "/bin/k8s-rdma-shared-dp --log-format=text explain --output json")

	kubeapi.SetSlots(f.AddNode("bare"), "rdma/ib", 0, 0)
	f.forbid("configmaps")
	f.run("dump", file+"2", "-o", "json").expect(2, `"bare: no pod of the plugin was found on this node"`, `"n2: config.json: you lack the right to get configmaps`)
	f.Allows, f.ConfigMaps[0].Data = nil, nil
	f.run("dump", file+"3").expect(2, "the ConfigMap rdma-devices has no key config.json")
}

func TestADumpReplacesNoFileAndLeavesNoneAfterAFailure(t *testing.T) {
	f := newFixture(t, 1)
	dir := t.TempDir()
	rig.Must(t, os.WriteFile(dir+"/old", []byte("old"), 0o644))
	f.run("dump", dir+"/old").expect(2, "file exists")
	f.run("dump", dir+"/new", "-l", "a=b").expect(2, "no node matches")
	old, _ := os.ReadFile(dir + "/old")
	if entries, _ := os.ReadDir(dir); len(entries) != 1 || string(old) != "old" {
		t.Errorf("the folder has %v, and the old file has %q", entries, old)
	}
}

func TestANameFromTheClusterStaysOnePartOfAPath(t *testing.T) {
	f := newFixture(t, 0)
	for _, name := range []string{"..", "../../etc", `c:\x`, "a b\x1b"} {
		f.AddNode(name).Status.Conditions = []corev1.NodeCondition{{Type: report.Healthy, Status: corev1.ConditionTrue}}
	}
	archive := f.run("dump", "-").stdout
	expectEqual(t, pathsOf(unpack(t, archive)),
		"dump.json nodes/%2E%2E/node.json nodes/..%2F..%2Fetc/node.json nodes/a+b%1B/node.json nodes/c%3A%5Cx/node.json")

	file := filepath.Join(t.TempDir(), "dump.tar.gz")
	rig.Must(t, os.WriteFile(file, []byte(archive), 0o644))
	expectEqual(t, f.run("status", "--from", file, "-o", "json").stdout, f.run("status", "-o", "json").stdout)
}

func TestStatusFromADumpPrintsWhatTheLiveStatusDid(t *testing.T) {
	f := newFixture(t, 12)
	f.withHolders()
	f.withGaps()
	f.addInstallation("second")
	f.reports["second"] = soundReport()
	f.reports["second"].Pools[0].Resource = "rdma/second"
	f.reports["plugin-n9"].Devices[0].Firmware = "28.39"
	f.DaemonSets[0].Status.DesiredNumberScheduled = 12
	f.Nodes[1].Status.Conditions = append(f.Nodes[1].Status.Conditions, corev1.NodeCondition{
		Type: report.Healthy, Status: corev1.ConditionFalse, Reason: "ScanFailed", Message: "no scan", LastHeartbeatTime: metav1.Now(),
	})
	f.Nodes[2].Status.Conditions = append(f.Nodes[2].Status.Conditions, corev1.NodeCondition{Type: report.Healthy, Status: corev1.ConditionFalse})
	f.Nodes[9].Labels["rack"] = "a"
	f.AddNode("cpu")

	file := filepath.Join(t.TempDir(), "dump.tar.gz")
	f.run("dump", file).expect(2)
	f.run("status").expect(1, "Held by ml/claimer, ml/train", "n2 ScanFailed", "n9 differs", "is out of date", "A rollout", "rdma/second")
	for _, flags := range []string{"", "-o json", "-o wide", "--group-by rack", "-l rack", "-l !rack"} {
		args := append([]string{"status"}, strings.Fields(flags)...)
		live := f.run(args...)
		expectEqual(t, f.run(append(args, "--from", file)...).expect(live.code).stdout, live.stdout)
	}
}
