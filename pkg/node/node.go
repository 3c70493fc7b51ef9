// Package node reads and follows the labels of one Kubernetes node.
package node

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/kubeapi"
)

// watchTime renews a watch that may have died without notice.
const watchTime = 10 * time.Minute

// A Client talks to the API server about one node. It connects on first use,
// and is not safe for concurrent use.
type Client struct {
	Name string
	// Kubeconfig is empty for the pod's service account.
	Kubeconfig string

	nodes      metadata.ResourceInterface
	connection *connection
}

type connection struct{ close func() }

// Labels reads the node's labels. They are not nil unless there is an error.
func (c *Client) Labels(ctx context.Context) (map[string]string, error) {
	defer c.disconnect()
	node, err := c.read(ctx)
	if err != nil {
		return nil, advise(err)
	}
	return labelsOf(node), nil
}

// Watch calls update with the labels, and again at each change, until ctx ends.
// While the API server fails, the last labels stand.
func (c *Client) Watch(ctx context.Context, log *slog.Logger, update func(labels map[string]string)) {
	defer c.disconnect()
	var last map[string]string
	seen := func(node *metav1.PartialObjectMetadata) {
		if labels := labelsOf(node); last == nil || !maps.Equal(labels, last) {
			last = labels
			update(labels)
		}
	}
	failures := journal.New(cmp.Or(log, slog.Default()))
	var backoff kubeapi.Backoff
	for {
		began := time.Now()
		err := c.follow(ctx, seen, func() { failures.Set() })
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			failures.Set(kubeapi.Failure("the node's labels",
				"cannot follow the node's labels, on which pools with a nodeSelector depend; will keep trying", advise(err)))
		}
		if time.Since(began) > kubeapi.MaxPause {
			backoff = kubeapi.Backoff{}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff.Next()):
		}
	}
}

// follow reads the node and then watches it. A watch from the cache starts with
// the present state, so no change falls between the two. The node's own version
// may be too old to watch from.
func (c *Client) follow(ctx context.Context, seen func(*metav1.PartialObjectMetadata), watching func()) error {
	node, err := c.read(ctx)
	if err != nil {
		return err
	}
	seen(node)
	ctx, cancel := context.WithTimeout(ctx, kubeapi.Jitter(watchTime))
	defer cancel()
	events, err := c.nodes.Watch(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: c.Name, ResourceVersion: kubeapi.FromCache}))
	if err != nil {
		return err
	}
	defer events.Stop()
	watching()
	for event := range events.ResultChan() {
		node, ok := event.Object.(*metav1.PartialObjectMetadata)
		if ctx.Err() != nil || event.Type == watch.Deleted {
			break
		} else if !ok {
			return apierrors.FromObject(event.Object)
		}
		seen(node)
	}
	return nil
}

func (c *Client) read(ctx context.Context) (*metav1.PartialObjectMetadata, error) {
	if err := c.connect(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, kubeapi.Timeout)
	defer cancel()
	return c.nodes.Get(ctx, c.Name, metav1.GetOptions{ResourceVersion: kubeapi.FromCache})
}

func (c *Client) connect() error {
	if c.nodes != nil {
		return nil
	}
	config, disconnect, err := kubeapi.Config(c.Name, c.Kubeconfig)
	if err != nil {
		return err
	}
	c.connection = &connection{disconnect}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	c.nodes = client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "nodes"})
	return nil
}

func (c *Client) disconnect() {
	if c.connection != nil {
		c.connection.close()
	}
}

func labelsOf(node *metav1.PartialObjectMetadata) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, node.Labels)
	return labels
}

func advise(err error) error {
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w: allow get and watch on nodes, as the node-selector overlay and the chart do", err)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%w: is --node-name the name that kubelet registered?", err)
	}
	return err
}
