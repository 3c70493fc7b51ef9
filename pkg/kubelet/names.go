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

// ServiceOf returns the service of a resource. It is a hash, which keeps paths short and free of users' text.
func ServiceOf(resource string) Service {
	sum := sha256.Sum256([]byte(resource))
	return Service(hex.EncodeToString(sum[:5]))
}

// Instances of different releases find each other by the names of their sockets, so these forms must not change:
//
//	rdma-dra-INSTANCE.SERIAL.sock
//	rdma-SERVICE-LOW-HIGHSERIAL.sock
//
// HIGH is the first 10 digits of the instance, and LOW is the last 6. A name may lack HIGH.
var (
	draSocket      = regexp.MustCompile(`^rdma-dra-([0-9a-f]{16})\.\d+\.sock$`)
	resourceSocket = regexp.MustCompile(`^rdma-([0-9a-f]{10})-([0-9a-f]{6})-([0-9a-f]{10})?[0-9a-z]+\.sock$`)
)

// FreshSocket returns a name that no socket has had. A name is never used twice, since kubelet
// keeps a backoff for each path, and takes a replaced socket as the end of a registration.
func (k *Kubelet) FreshSocket(service Service) string {
	serial := k.sockets.Add(1)
	if service == DRA {
		return fmt.Sprintf("rdma-dra-%s.%d.sock", k.instance, serial)
	}
	high, low := k.instance[:10], k.instance[10:]
	return fmt.Sprintf("rdma-%s-%s-%s%s.sock", service, low, high, strconv.FormatInt(serial, 36))
}

// A peerID is one service of another instance.
type peerID struct {
	service  Service
	instance string
}

// peerOf returns the peer that a socket belongs to. It reports false for a socket of this instance or another program.
func (k *Kubelet) peerOf(name string) (peerID, bool) {
	id, isPluginSocket := parseSocketName(name)
	return id, isPluginSocket && id.instance != k.instance
}

// parseSocketName reports false for a name that has neither of the plugin's forms.
func parseSocketName(name string) (peerID, bool) {
	if parts := draSocket.FindStringSubmatch(name); parts != nil {
		return peerID{service: DRA, instance: parts[1]}, true
	}
	parts := resourceSocket.FindStringSubmatch(name)
	if parts == nil {
		return peerID{}, false
	}
	service, low, high := parts[1], parts[2], parts[3]
	// Without its high digits, the age of an instance is unknown. It then counts as older than all others.
	high = cmp.Or(high, "0000000000")
	return peerID{service: Service(service), instance: high + low}, true
}
