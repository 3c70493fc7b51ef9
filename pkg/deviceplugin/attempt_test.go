package deviceplugin_test

import (
	"os"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/deviceplugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestAutoCallsRegister(t *testing.T) {
	for name, arrange := range map[string]func(node){
		"without plugins_registry": func(n node) { n.Tick = 0; rig.Must(n.t, os.Remove(n.Registry())) },
		"when nobody watches it":   func(n node) { n.Tick = 0 },
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			arrange(n)
			n.Start()
			n.serve(deviceplugin.Auto, offer(3))
			n.awaitSlots(3, 0)
			n.Restart()
			n.awaitSlots(3, 1)
		})
	}
	t.Run("beside another instance", func(t *testing.T) {
		n := newNode(t)
		n.Start()
		n.serve(deviceplugin.Auto, offer(3))
		n.awaitSlots(3, 0)
		n.serve(deviceplugin.Auto, offer(4))
		if route := n.awaitSlots(4, 1).Route; route != deviceplugin.Legacy {
			t.Errorf("registered by %s", route)
		}
	})
	t.Run("when a stream ends while kubelet lives", func(t *testing.T) {
		n := newNode(t)
		n.Start()
		n.serve(deviceplugin.Auto, offer(3))
		n.awaitSlots(3, 0)
		n.Refuse(1)
		n.Drop(resource)
		if route := n.awaitSlots(3, 1).Route; route != deviceplugin.Legacy {
			t.Errorf("came back by %s", route)
		}
	})
}

func TestRecoversFromAFolderThatCannotHoldASocket(t *testing.T) {
	n := newNode(t)
	rig.Must(t, os.Remove(n.Registry()))
	rig.Must(t, os.WriteFile(n.Registry(), nil, 0o644))
	i := n.serve(deviceplugin.Watcher, offer(3))
	n.await("a complaint", func() bool { return i.log.Count("cannot make a socket") > 0 })
	rig.Must(t, os.Remove(n.Registry()))
	n.Start()
	n.awaitSlots(3, 0)
}

func TestStopDoesNotWaitForASilentClient(t *testing.T) {
	n := newNode(t)
	n.Start()
	i := n.serve(deviceplugin.Legacy, offer(3))
	conn, err := kubelet.Dial(t.Context(), n.awaitSlots(3, 0).Socket)
	rig.Must(t, err)
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1)) // gRPC has accepted, and waits two minutes for our preface
	rig.Must(t, err)
	stopped := make(chan struct{})
	go func() { i.stop(); close(stopped) }()
	select {
	case <-stopped:
	case <-time.After(time.Minute):
		t.Error("stop is stuck")
	}
}
