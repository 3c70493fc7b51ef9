package kubelet

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSocketNamesKeepTheirFormAndNeverRepeat(t *testing.T) {
	k := &Kubelet{instance: "0123456789abcdef"}
	got := []string{k.FreshSocket(DRA), k.FreshSocket("aaaaaaaaaa"), k.FreshSocket("aaaaaaaaaa")}
	want := []string{
		"rdma-dra-0123456789abcdef.1.sock",
		"rdma-aaaaaaaaaa-abcdef-01234567892.sock",
		"rdma-aaaaaaaaaa-abcdef-01234567893.sock",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := ServiceOf("rdma/ib"); got != "be15338e1a" {
		t.Errorf("the service of rdma/ib is %s", got)
	}
}

func TestSocketNameTellsItsServiceAndInstance(t *testing.T) {
	k := &Kubelet{instance: "0123456789abcdef"}
	for name, c := range map[string]struct {
		socket string
		// want is zero if the socket is not of another instance.
		want peerID
	}{
		"a DRA driver": {
			socket: "rdma-dra-1111111111222222.7.sock",
			want:   peerID{service: DRA, instance: "1111111111222222"},
		},
		"a resource": {
			socket: "rdma-aaaaaaaaaa-222222-1111111111z.sock",
			want:   peerID{service: "aaaaaaaaaa", instance: "1111111111222222"},
		},
		"a name without the high digits": {
			socket: "rdma-aaaaaaaaaa-222222-1.sock",
			want:   peerID{service: "aaaaaaaaaa", instance: "0000000000222222"},
		},
		"this instance's DRA driver": {socket: k.FreshSocket(DRA)},
		"this instance's resource":   {socket: k.FreshSocket(ib)},
		"another program":            {socket: "rdma-shared.sock"},
	} {
		got, isPeer := k.peerOf(c.socket)
		if !isPeer {
			got = peerID{}
		}
		if got != c.want || isPeer != (c.want != peerID{}) {
			t.Errorf("%s: got %+v and %t, want %+v", name, got, isPeer, c.want)
		}
	}
}
