package inventory

import (
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

var safeKey = regexp.MustCompile(`^[a-zA-Z0-9]([\w.:-]*[a-zA-Z0-9])?$`)

// A keyring gives each device its key, and remembers enough that keys do not move.
type keyring struct {
	// shared is [Host.Keys].
	shared map[string]string
	// last holds every key of the last scan. Both are keyed by the wanted key and the name.
	last map[string]string
}

// assign replaces a key that is taken, or that a slot ID or a CDI name cannot
// hold, by a hash. Devices that had a key before choose first.
func (k *keyring) assign(devices []rdma.Device) {
	const maxKey = 48
	id := func(d rdma.Device) string { return d.Key + "/" + wording.Valid(d.Name) }
	wanted := map[string]int{}
	for _, d := range devices {
		wanted[d.Key]++
	}
	keys := make(map[string]string, len(devices))
	taken := make(map[string]bool, len(devices))
	for _, earlier := range []map[string]string{k.shared, k.last} {
		for _, d := range devices {
			if key := earlier[id(d)]; keys[id(d)] == "" && len(key) <= maxKey && safeKey.MatchString(key) && !taken[key] {
				keys[id(d)] = key
				taken[key] = true
			}
		}
	}
	shared := map[string]string{}
	maps.Copy(shared, k.shared)
	for i, d := range devices {
		key := keys[id(d)]
		if key == "" {
			for key = d.Key; taken[key] || len(key) > maxKey || !safeKey.MatchString(key); {
				key = fmt.Sprintf("dev-%08x", crc32.ChecksumIEEE([]byte(key+"/"+d.Name)))
			}
		}
		keys[id(d)] = key
		taken[key] = true
		if wanted[d.Key] > 1 || key != d.Key && safeKey.MatchString(d.Key) {
			shared[id(d)] = key
		}
		devices[i].Key = key
	}
	k.shared = shared
	k.last = keys
}
