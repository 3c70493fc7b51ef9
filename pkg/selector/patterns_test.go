package selector

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestIDsAndLinkTypesTakeNoGlobs(t *testing.T) {
	takesGlobs := map[Key]bool{Vendors: false, DeviceIDs: false, LinkTypes: false, Drivers: true, IfNames: true}
	for key, want := range takesGlobs {
		if v := Compile(Selector{key: {"*"}}, nil).Match(twoPorts); v.In != want {
			t.Errorf("* under %s gives %+v", key, v)
		}
	}
}

func TestANameWithGlobCharactersMatchesItself(t *testing.T) {
	d := rdma.Device{Name: "ib[0]", Kind: rdma.PF}
	if v := Compile(Selector{RDMADevices: {"ib[0]"}}, nil).Match(d); !v.In {
		t.Errorf("got %+v", v)
	}
}
