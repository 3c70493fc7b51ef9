package kubectl

import (
	"context"
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fleet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubeapi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestAMistakeOfTheUserIsNotAProblemOfTheCluster(t *testing.T) {
	f := newFixture(t, 1)
	for command, want := range map[string]string{
		"statsu":                 "Did you mean this?\nstatus",
		"status --strikt":        "unknown flag: --strikt: see --help",
		"status -o yaml":         "write json or wide, or leave it out",
		"status n1":              "status takes no argument",
		"status --timeout -1s":   "--timeout must be above 0",
		"status --context none":  `context "none" does not exist`,
		"status -l a=b=c":        "--selector: ",
		"status -l zone=nowhere": `no node matches "zone=nowhere"`,
		"status --group-by rakc": `no node has the label "rakc"`,
		"explain":                `write one NODE after "kubectl rdma explain"`,
		"explain node/":          "the node's name is empty",
		"check a b":              `write one POD after "kubectl rdma check"`,
		"check nobody":           `in the namespace default: "nobody" not found`,
	} {
		f.run(strings.Fields(command)...).expect(2, want)
	}
}

func TestTheHelpAndTheVersionNameTheProgramAsKubectlDoes(t *testing.T) {
	f := newFixture(t, 0)
	f.run("status", "--help").expect(0, "kubectl rdma status [flags]", "--context", "--from").expectNo("kubectl-rdma")
	f.run("version").expect(0, "kubectl rdma version v9")
	f.run("--version").expect(0, "kubectl rdma version v9")
}

func TestALinkWithTheNameThatKubectlLooksForCompletesArguments(t *testing.T) {
	f := newFixture(t, 11)
	f.addJob("train")
	for words, want := range map[string]string{
		"explain n1":      "n1\nn10\nn11\n:4\n",
		"explain n1 n":    ":4\n",
		"check -n ml t":   "train\n:4\n",
		"check -n ml t t": ":4\n",
		"--context s":     "system\n:4\n",
		"status -o w":     "json\nwide\n:4\n",
	} {
		args := append([]string{"/bin/kubectl_complete-rdma", "--kubeconfig", f.kubeconfig}, strings.Fields(words)...)
		expectEqual(t, runProgram(t.Context(), t, args...).stdout, want)
	}
}

func TestAnInterruptedCommandPrintsNoResult(t *testing.T) {
	f := newFixture(t, 1)
	f.addJob("train")
	var interrupt atomic.Pointer[context.CancelFunc]
	f.outputs["plugin-n1"] = func([]string) kubeapi.Output {
		(*interrupt.Load())()
		return kubeapi.Output{Hangs: true}
	}
	for _, command := range []string{"status", "explain n1", "check -n ml train"} {
		ctx, cancel := context.WithCancel(t.Context())
		interrupt.Store(&cancel)
		args := append([]string{"kubectl-rdma", "--kubeconfig", f.kubeconfig}, strings.Fields(command)...)
		expectEqual(t, runProgram(ctx, t, args...).expect(2).text(), "error: interrupted\n")
	}
}

func TestTextFromTheClusterStaysTextInEachCommand(t *testing.T) {
	const evil = "\x1b[2J\u009b\u202e\U000e0001"
	f := newFixture(t, 2)
	f.reports["plugin-n1"].Model = evil
	f.answer("plugin-n2", kubeapi.Output{Stderr: evil, ExitCode: 1})
	f.addJob("train").Status.ContainerStatuses[0].State = waiting("Held", evil)
	for _, command := range []string{"status", "status -o json", "explain n1", "explain n1 -o json", "explain n2", "check -n ml train", "check -n ml train -o json", "dump -"} {
		r := f.run(strings.Fields(command)...)
		if command == "dump -" {
			r.stdout = ""
		}
		r.expect(r.code, "[2J").expectNo("\x1b", "\u009b", "\u202e", "\U000e0001")
	}

	var status fleet.Status
	rig.Must(t, json.Unmarshal([]byte(f.run("status", "-o", "json").stdout), &status))
	expectEqual(t, status.Kinds[0].Name, evil)
}
