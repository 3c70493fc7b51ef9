// Package node is the plugin's one client of the API server. It follows the
// Node's labels, and keeps its conditions and Events.
package node

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/connrotation"
)

// Timeout bounds a request that is not a watch.
const Timeout = 5 * time.Second

// fromCache is the resource version that lets the API server answer without asking etcd.
const fromCache = "0"

// A Client talks to the API server about one node. It connects on first use, and is safe for concurrent use.
type Client struct {
	Name string
	// Kubeconfig is empty for the pod's service account.
	Kubeconfig string

	mu     sync.Mutex
	config *rest.Config
	http   *http.Client
	dialer *connrotation.Dialer
}

// Connect returns the config and the HTTP client for client-go's clients, so that all of them share the connections.
func (c *Client) Connect() (*rest.Config, *http.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.http != nil {
		return c.config, c.http, nil
	}
	if c.Name == "" {
		return nil, nil, errors.New("the node's name is unknown: set --node-name or NODE_NAME")
	}
	var err error
	if c.Kubeconfig == "" {
		c.config, err = rest.InClusterConfig()
	} else {
		c.config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w: give the pod a service account token, or set --kubeconfig", err)
	}
	c.dialer = connrotation.NewDialer((&net.Dialer{Timeout: Timeout}).DialContext)
	c.config.Dial = c.dialer.DialContext
	c.config.ContentType = "application/json"
	c.config.QPS = -1 // a limit would delay pods, and each user has its own backoff
	c.config.UserAgent = rest.DefaultKubernetesUserAgent()
	c.http, err = rest.HTTPClientFor(c.config)
	return c.config, c.http, err
}

// Close closes the connections, which client-go would keep forever.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dialer != nil {
		c.dialer.CloseAll()
	}
}

// Advise adds the fix to an error that comes from a lack of rights.
func Advise(err error, fix string) error {
	isNamespaceEnding := apierrors.HasStatusCause(err, "NamespaceTerminating") // that is a 403 too
	if apierrors.IsForbidden(err) && !isNamespaceEnding {
		return fmt.Errorf("%w: %s", err, fix)
	}
	return err
}
