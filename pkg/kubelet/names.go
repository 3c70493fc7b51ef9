package kubelet

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
)

// A Service is what one socket offers: a resource of the device plugin API, or the DRA driver.
type Service string

// DRA is the service of the DRA driver.
const DRA Service = "dra"

// ServiceOf returns the service of a resource. The hash keeps paths short, and keeps users' text out of them.
func ServiceOf(resource string) Service {
	sum := sha256.Sum256([]byte(resource))
	return Service(hex.EncodeToString(sum[:5]))
}

// Instances of different releases find each other by these names during an upgrade, so their form must stay.
// A resource's socket has the last 6 digits of the instance, then the first 10, and then a serial number.
var (
	draSocket      = regexp.MustCompile(`^rdma-dra-([0-9a-f]{16})\.\d+\.sock$`)
	resourceSocket = regexp.MustCompile(`^rdma-([0-9a-f]{10})-([0-9a-f]{6})-([0-9a-f]{10})?[0-9a-z]+\.sock$`)
)

// FreshSocket returns a name that no socket has had: kubelet backs off per
// path, and takes a replaced socket for a deregistration.
func (k *Kubelet) FreshSocket(service Service) string {
	serial := k.sockets.Add(1)
	if service == DRA {
		return fmt.Sprintf("rdma-dra-%s.%d.sock", k.instance, serial)
	}
	return fmt.Sprintf("rdma-%s-%s-%s%s.sock", service, k.instance[10:], k.instance[:10], strconv.FormatInt(serial, 36))
}

// A peerID is one service of another instance.
type peerID struct {
	service  Service
	instance string
}

// peerOf reports false for a socket that is ours, or another program's. A name
// without the first 10 digits does not tell its age, and counts as older than any that does.
func (k *Kubelet) peerOf(name string) (id peerID, ok bool) {
	if parts := draSocket.FindStringSubmatch(name); parts != nil {
		id = peerID{DRA, parts[1]}
	} else if parts := resourceSocket.FindStringSubmatch(name); parts != nil {
		id = peerID{Service(parts[1]), cmp.Or(parts[3], "0000000000") + parts[2]}
	}
	return id, id.instance != "" && id.instance != k.instance
}
