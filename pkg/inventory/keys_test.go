package inventory

import (
	"fmt"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestKeySurvivesRenameAndRenumbering(t *testing.T) {
	h := newHost(t, fakehost.GPUNode(1)...)
	before := scan(t, h.Root).Devices[0]
	h.Remove("mlx5_0")
	h.Add(fakehost.GPUNode(1)...)
	h.Rename("mlx5_0", "ibp19s0")
	after := scan(t, h.Root).Devices[0]
	expectEqual(t, "the key", after.Key, before.Key)
	expectEqual(t, "the first file", after.Files[0].Path, "/dev/infiniband/uverbs1")
}

func TestKeysOfTwoDevicesOnOneFunctionDoNotMove(t *testing.T) {
	h := newHost(t, fakehost.Adapter{Name: "a", PCI: pf}, fakehost.Adapter{Name: "b", PCI: pf})
	both := scan(t, h.Root)
	expectEqual(t, "the key of a", both.Devices[0].Key, pf)
	h.Remove("a")
	after, err := Scan(h.Root, both.Keys)
	rig.Must(t, err)
	expectEqual(t, "the key of b", after.Devices[0].Key, both.Devices[1].Key)
}

func TestAKeyIsUniqueAndFitsAndIsSavedIfItDependsOnOthers(t *testing.T) {
	longest := strings.Repeat("k", maxKeyLength)
	hashOf := func(key, name string) string {
		return fmt.Sprintf("dev-%08x", crc32.ChecksumIEEE([]byte(key+"/"+name)))
	}
	for _, c := range []struct {
		name      string
		before    keyring
		devices   []rdma.Device
		wantKeys  []string
		wantSaved map[string]string
	}{
		{
			name:     "keys that fit",
			devices:  []rdma.Device{{Name: "a", Key: pf}, {Name: "b", Key: longest}},
			wantKeys: []string{pf, longest}, wantSaved: map[string]string{},
		},
		{
			name:     "a bad character",
			devices:  []rdma.Device{{Name: "a", Key: "x=y"}},
			wantKeys: []string{hashOf("x=y", "a")}, wantSaved: map[string]string{},
		},
		{
			name:      "too long",
			devices:   []rdma.Device{{Name: "a", Key: longest + "k"}},
			wantKeys:  []string{hashOf(longest+"k", "a")},
			wantSaved: map[string]string{longest + "k/a": hashOf(longest+"k", "a")},
		},
		{
			name:      "a newcomer that sorts before the key's owner",
			before:    keyring{last: map[string]string{"k/b": "k"}},
			devices:   []rdma.Device{{Name: "a", Key: "k"}, {Name: "b", Key: "k"}},
			wantKeys:  []string{hashOf("k", "a"), "k"},
			wantSaved: map[string]string{"k/a": hashOf("k", "a"), "k/b": "k"},
		},
		{
			name:     "a saved key beside another from the last scan",
			before:   keyring{saved: map[string]string{"k/a": "saved"}, last: map[string]string{"k/a": "last"}},
			devices:  []rdma.Device{{Name: "a", Key: "k"}},
			wantKeys: []string{"saved"}, wantSaved: map[string]string{"k/a": "saved"},
		},
		{
			name:      "saved keys that are damaged",
			before:    keyring{saved: map[string]string{"k/a": "same", "l/b": "same", "m/c": "x=y"}},
			devices:   []rdma.Device{{Name: "a", Key: "k"}, {Name: "b", Key: "l"}, {Name: "c", Key: "m"}},
			wantKeys:  []string{"same", "l", "m"},
			wantSaved: map[string]string{"k/a": "same", "l/b": "same", "m/c": "x=y"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			k := c.before
			expectEqual(t, "the keys", k.assign(c.devices), c.wantKeys)
			expectEqual(t, "the saved keys", k.saved, c.wantSaved)
		})
	}
}
