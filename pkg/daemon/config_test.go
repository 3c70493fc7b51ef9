package daemon_test

import (
	"fmt"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

func TestReloadTouchesOnlyThePoolsThatChanged(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Configure(simnode.Entry("same", 1, ""), simnode.Entry("shrunk", 3, ""), simnode.Entry("removed", 1, ""))
	r.Start()
	r.AwaitSlots("shrunk", 3, 3)
	r.AwaitSlots("removed", 1, 1)
	r.Configure(simnode.Entry("added", 1, ""), simnode.Entry("shrunk", 2, ""), simnode.Entry("same", 1, ""))
	r.AwaitSlots("added", 1, 1)
	r.AwaitSlots("shrunk", 2, 2)
	r.Await("the removed pool to close", func() bool { return !r.Kubelet.State("rdma/removed").Live })
	for name, want := range map[string]string{"same": "1 1 1", "shrunk": "1 3 2", "removed": "1 3 0"} {
		if s := r.Kubelet.State("rdma/" + name); fmt.Sprint(s.Streams, s.Lists, len(s.Devices)) != want {
			t.Errorf("%s has streams, lists and slots %d %d %d, want %s", name, s.Streams, s.Lists, len(s.Devices), want)
		}
	}

	r.HangUp()
	r.Await("a new stream", func() bool { return r.Kubelet.State("rdma/same").Streams >= 2 })
}

func TestBadFileKeepsTheLastGoodConfig(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	tooLong := simnode.Entry("long", 205_020, "")
	r.Configure(tooLong, simnode.Entry("ib", 3, ""))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	r.ExpectLogged("the largest that fits is 205019", 1)

	for cause, spoil := range map[string]func(){
		"numaHints is":      func() { r.Configure(simnode.Entry("ib", 9, ""), simnode.Entry("new", 1, `"numaHints": 2`)) },
		"the file is empty": func() { r.Write(r.ConfigFile, "") },
		"good config\" cause=\"" + r.Options.Config.Path + ":3:": func() { r.Configure(tooLong, simnode.Entry("ib", 9, ""), tooLong) }, // the same fault once more
		"there is no /": func() { r.Delete(r.ConfigFile) },
	} {
		spoil()
		r.AwaitLog(cause)
		streams := r.Kubelet.State("rdma/ib").Streams
		r.HangUp()
		r.Await("a new stream", func() bool { return r.Kubelet.State("rdma/ib").Streams > streams })
		r.AwaitSlots("ib", 3, 3)
		r.ExpectLogged(cause, 1)
	}

	r.Configure(simnode.Entry("ib", 4, ""), tooLong) // a fault that was there before, though elsewhere
	r.AwaitSlots("ib", 4, 4)
}

func TestAFirstMemlockNeverMakesASlotUnhealthy(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	giveHookDir(r)
	r.Configure(simnode.Entry("ib", 3, ""))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	if copies := filesMatching(r, "/hook"); len(copies) > 0 {
		t.Error("the hook was installed with no need")
	}
	r.Configure(simnode.Entry("ib", 4, `"memlock": "1Gi"`))
	r.AwaitSlots("ib", 4, 4)
	if lists := r.Kubelet.State("rdma/ib").Lists; lists != 2 {
		t.Errorf("kubelet got %d lists", lists)
	}
}
