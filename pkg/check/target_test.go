package check

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// A fakeProc is the /proc of a debug container, whose first mount has the ID 100.
type fakeProc struct{ *fakehost.Host }

func newFakeProc(t *testing.T) fakeProc {
	t.Helper()
	if (Pod{Root: "/"}).hasRDMA() {
		rig.Missing(t, "a machine without RDMA", errors.New("with /dev/infiniband, a container never looks for a target"))
	}
	proc := fakeProc{Host: fakehost.New(t.TempDir())}
	proc.Write("/self/ns/pid", "")
	proc.Write("/self/mountinfo", "100 1 0:1 / /")
	return proc
}

// addProcess uses the PID of the test, since the real kernel is asked for the capabilities of the process.
func (proc fakeProc) addProcess(firstMount, environment, limit string) (folder string) {
	folder = fmt.Sprint("/", os.Getpid())
	proc.Write(folder+"/mountinfo", firstMount+" 1 0:1 / /")
	proc.Write(folder+"/environ", environment+"\x00")
	proc.Write(folder+"/limits", "Max locked memory         "+limit+"    unlimited    bytes")
	return folder
}

const aGrant = "RDMA_DEVICES_RDMA_A=mlx5_0"

func TestADebugContainerChecksTheContainerBesideItThatHasRDMA(t *testing.T) {
	for name, c := range map[string]struct {
		change func(proc fakeProc, process string, pod *Pod)
		found  bool
	}{
		"the target has a grant": {
			change: func(fakeProc, string, *Pod) {},
			found:  true,
		},
		"the target has only device files": {
			change: func(proc fakeProc, process string, _ *Pod) {
				proc.Write(process+"/environ", "")
				proc.Mkdir(process + "/root/dev/infiniband")
			},
			found: true,
		},
		"the other container has no RDMA": {
			change: func(proc fakeProc, process string, _ *Pod) { proc.Write(process+"/environ", "") },
		},
		"the process is in this container": {
			change: func(proc fakeProc, process string, _ *Pod) { proc.Write(process+"/mountinfo", "100 1 0:1 / /") },
		},
		"the process has ended": {
			change: func(proc fakeProc, process string, _ *Pod) { proc.Delete(process + "/mountinfo") },
		},
		"the process ends while it is read": {
			change: func(proc fakeProc, process string, _ *Pod) { proc.Delete(process + "/limits") },
		},
		"this container has a grant itself": {
			change: func(_ fakeProc, _ string, pod *Pod) { pod.Env = variablesOf([]string{aGrant}) },
		},
		"the user has named a root": {
			change: func(proc fakeProc, _ string, pod *Pod) { pod.Root = proc.Path("/host") },
		},
		"this container sees all processes of the node": {
			change: func(proc fakeProc, _ string, _ *Pod) { proc.Delete("/self/ns/pid") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			proc := newFakeProc(t)
			pod := Pod{Root: "/"}
			c.change(proc, proc.addProcess("200", aGrant, "65536"), &pod)
			target, err := pod.targetIn(proc.Root)
			if err != nil || target.Other != c.found {
				t.Errorf("got %+v, %v", target, err)
			}
		})
	}
}

func TestTheTargetHasItsOwnFilesAndLimitAndThePodsInterfaces(t *testing.T) {
	for text, limit := range map[string]uint64{"65536": 65536, "unlimited": unix.RLIM_INFINITY} {
		proc := newFakeProc(t)
		process := proc.addProcess("200", aGrant, text)
		pod := Pod{Root: "/", Interfaces: map[string]Interface{"net0": {MTU: 9000}}}
		target, err := pod.targetIn(proc.Root)
		if err != nil {
			t.Fatal(err)
		}
		if target.Root != proc.Path(process+"/root") || target.LockedMemory != limit {
			t.Errorf("got the root %s and the limit %d", target.Root, target.LockedMemory)
		}
		if target.Interfaces["net0"].MTU != 9000 {
			t.Errorf("got the interfaces %v", target.Interfaces)
		}
	}
}
