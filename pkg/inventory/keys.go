package inventory

import (
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// maxKeyLength and keyPattern describe the keys that fit into a slot ID and into a CDI name.
const maxKeyLength = 48

var keyPattern = regexp.MustCompile(`^[a-zA-Z0-9]([\w.:-]*[a-zA-Z0-9])?$`)

// A keyring gives each device a unique key, and remembers enough that a device keeps its key.
// Both maps are keyed by [keyringID].
type keyring struct {
	// saved holds the keys that a new scan could not work out again, because they depend on the
	// other devices. It is [rdma.Host.Keys], so it is replaced and never changed.
	saved map[string]string
	// last holds every key of the last scan.
	last map[string]string
}

// keyringID identifies a device by the key that it wants and by its name.
func keyringID(d rdma.Device) string { return d.Key + "/" + wording.Valid(d.Name) }

// assign returns the key of each device, in the same order. A device's Key is the key that it wants.
// The device gets a hash instead if that key is taken or does not fit. Devices that had a key before choose first.
func (k *keyring) assign(devices []rdma.Device) []string {
	ids := make([]string, len(devices))
	wantedBy := map[string]int{}
	for i, d := range devices {
		ids[i] = keyringID(d)
		wantedBy[d.Key]++
	}
	keyOf, taken := k.earlierKeys(ids)

	keys := make([]string, len(devices))
	saved := map[string]string{}
	maps.Copy(saved, k.saved)
	for i, d := range devices {
		key := keyOf[ids[i]]
		if key == "" {
			key = freeKey(d, taken)
		}
		keys[i] = key
		keyOf[ids[i]] = key
		taken[key] = true

		isContested := wantedBy[d.Key] > 1
		// A hash that replaces a valid key must be saved. The hash for a key with a bad character is the same in each scan.
		gaveUpValidKey := key != d.Key && keyPattern.MatchString(d.Key)
		if isContested || gaveUpValidKey {
			saved[ids[i]] = key
		}
	}
	k.saved = saved
	k.last = keyOf
	return keys
}

// earlierKeys returns the keys that devices had before and can keep: by ID, and as a set.
func (k *keyring) earlierKeys(ids []string) (keyOf map[string]string, taken map[string]bool) {
	keyOf = make(map[string]string, len(ids))
	taken = make(map[string]bool, len(ids))
	for _, earlier := range []map[string]string{k.saved, k.last} {
		for _, id := range ids {
			key := earlier[id]
			if keyOf[id] == "" && isUsableKey(key, taken) {
				keyOf[id] = key
				taken[key] = true
			}
		}
	}
	return keyOf, taken
}

// freeKey returns the key that the device wants if that is usable, and otherwise a hash.
func freeKey(d rdma.Device, taken map[string]bool) string {
	key := d.Key
	for !isUsableKey(key, taken) {
		key = fmt.Sprintf("dev-%08x", crc32.ChecksumIEEE([]byte(key+"/"+d.Name)))
	}
	return key
}

func isUsableKey(key string, taken map[string]bool) bool {
	return !taken[key] && len(key) <= maxKeyLength && keyPattern.MatchString(key)
}
