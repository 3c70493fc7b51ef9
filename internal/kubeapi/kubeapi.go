// Package kubeapi has what every client of the API server needs.
package kubeapi

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/connrotation"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/journal"
)

// Timeout bounds a request that is not a watch.
const Timeout = 5 * time.Second

// FromCache is the resource version that lets the API server answer without asking etcd.
const FromCache = "0"

// Config uses the pod's service account if kubeconfig is empty. disconnect
// closes the connections that client-go would keep forever.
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

// Failure is the entry for requests that fail. It is logged once for each kind
// of answer, since the text of a network error differs each time.
func Failure(subject, consequence string, cause error) journal.Entry {
	e := journal.Failure(slog.LevelError, subject, consequence, cause)
	e.Fact = "failing: " + string(apierrors.ReasonForError(cause))
	return e
}
