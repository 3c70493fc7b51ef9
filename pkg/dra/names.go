package dra

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
)

// These names are stored in claims, so they must never change.

// wholePool names the one device of an allDevices pool.
const wholePool = "all"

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

// className is rdma-ib for rdma/ib. The chart computes the same.
func className(resource string) string { return label(resource, plainResource) }

// deviceName is 0000-3b-00-0 for the device with the key 0000:3b:00.0.
func deviceName(key string) string { return label(key, plainKey) }

// poolName is the name of a pool in ResourceSlices and claims, such as node-1/rdma-ib.
func poolName(nodeName, resource string) string {
	const longestNode = 200
	if len(nodeName) > longestNode {
		nodeName = withHash("node", longestNode, nodeName)
	}
	return nodeName + "/" + className(resource)
}

// resourceValue is the value of the attribute "resource". The chart computes the same.
func resourceValue(resource string) string {
	if len(resource) > resourceapi.DeviceAttributeMaxValueLength {
		return className(resource)
	}
	return resource
}
