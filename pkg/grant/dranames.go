package grant

// This file has the names of Dynamic Resource Allocation. They are stored in claims, so they must never change.

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

// DRADriver is the driver's name, and the domain of its attributes.
const DRADriver = "k8s-rdma-shared-dp"

var (
	notLabel      = regexp.MustCompile(`[^a-z0-9]+`)
	plainResource = regexp.MustCompile(`^[a-z0-9]{1,20}/[a-z0-9-]{1,30}$`)
	plainKey      = regexp.MustCompile(`^[0-9a-f]+:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7](-sf\d+)?$`)
)

// label turns text into a DNS label. Unless the text is of a form that cannot
// collide with another, the label ends in a hash of it.
func label(text string, plain *regexp.Regexp) string {
	if plain.MatchString(text) {
		return strings.NewReplacer("/", "-", ":", "-", ".", "-").Replace(text)
	}
	return withHash(notLabel.ReplaceAllString(strings.ToLower(text), "-"), 42, text)
}

// withHash returns at most length characters of start, and then a hash of text.
func withHash(start string, length int, text string) string {
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
	return fmt.Sprintf("%.*s-%.8s", length, start, hash)
}

// DRAClass is rdma-ib for rdma/ib. The chart computes the same.
func DRAClass(resource string) string { return label(resource, plainResource) }

// DRADevice is 0000-3b-00-0 for the device with the key 0000:3b:00.0.
func DRADevice(key string) string { return label(key, plainKey) }

// DRAPool is the name of a pool in ResourceSlices and claims, such as node-1/rdma-ib.
func DRAPool(nodeName, resource string) string {
	const longestNode = 200
	if len(nodeName) > longestNode {
		nodeName = withHash("node", longestNode, nodeName)
	}
	return nodeName + "/" + DRAClass(resource)
}
