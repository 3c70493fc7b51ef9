package kubelet

import (
	"errors"
	"io"
	"net"
	"path/filepath"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestConnectionCountsFromItsFirstDataUntilItIsClosed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.sock")
	changed := wake.NewSignal()
	l := trackConnections(listen(t, path), changed)
	connect := func() (client, server net.Conn) {
		client, err := Dial(t.Context(), path)
		rig.Must(t, err)
		server, err = l.Accept()
		rig.Must(t, err)
		return client, server
	}
	expect := func(after string, want bool) {
		t.Helper()
		if got := l.hasClient(); got != want {
			t.Errorf("after %s, hasClient is %t", after, got)
		}
		select {
		case <-changed:
		default:
			t.Errorf("after %s, no change is told", after)
		}
	}

	client, server := connect()
	rig.Must(t, client.Close())
	if _, err := server.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	expect("a knock", false)
	rig.Must(t, server.Close())

	client, server = connect()
	defer client.Close()
	expect("a connection", false)
	_, err := client.Write([]byte("x"))
	rig.Must(t, err)
	_, err = server.Read(make([]byte, 1))
	rig.Must(t, err)
	expect("the first data", true)
	rig.Must(t, server.Close())
	expect("the end", false)
}
