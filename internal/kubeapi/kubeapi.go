// Package kubeapi has what every client of the API server needs.
package kubeapi

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/connrotation"
)

// Timeout bounds a request that is not a watch.
const Timeout = 5 * time.Second

// FromCache is the resource version that lets the API server answer without asking etcd.
const FromCache = "0"

// Config uses the pod's service account if kubeconfig is empty. disconnect
// closes the connections that client-go would keep for ever.
func Config(nodeName, kubeconfig string) (config *rest.Config, disconnect func(), err error) {
	if nodeName == "" {
		return nil, nil, errors.New("the node's name is unknown: set --node-name or NODE_NAME")
	}
	if kubeconfig == "" {
		config, err = rest.InClusterConfig()
	} else {
		config, err = clientcmd.BuildConfigFromFlags("", kubeconfig)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w: give the pod a service account token, or set --kubeconfig", err)
	}
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: Timeout}).DialContext)
	config.Dial = dialer.DialContext
	return config, dialer.CloseAll, nil
}

// Jitter returns a time between half of d and d, so that the nodes of a cluster do not all ask together.
func Jitter(d time.Duration) time.Duration { return d/2 + rand.N(d/2+1) }

// A Backoff is the pause between retries. Its zero value starts again.
type Backoff struct{ limit time.Duration }

// The pause doubles from the first of these to the second.
const (
	minPause = 200 * time.Millisecond
	MaxPause = 10 * time.Second
)

// Next returns the next pause, with jitter.
func (b *Backoff) Next() time.Duration {
	b.limit = min(max(2*b.limit, minPause), MaxPause)
	return Jitter(b.limit)
}
