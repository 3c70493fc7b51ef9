package node

import (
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

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// watchTime renews a watch that may have died without notice.
const watchTime = 10 * time.Minute

// Labels reads the node's labels. They are not nil unless there is an error.
func (c *Client) Labels(ctx context.Context) (map[string]string, error) {
	nodes, err := c.nodes()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	node, err := nodes.Get(ctx, c.Name, metav1.GetOptions{ResourceVersion: fromCache})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%w: is --node-name the name that kubelet registered?", err)
	}
	if err != nil {
		return nil, Advise(err, labelRights)
	}
	return labelsOf(node), nil
}

const labelRights = "allow get and watch on nodes, as the component node-selector and the chart's rbac.create do"

// WatchLabels calls update with the labels, and again at each change, until ctx ends.
// While the API server fails, the last labels stand.
func (c *Client) WatchLabels(ctx context.Context, log *slog.Logger, update func(labels map[string]string)) {
	var last map[string]string
	seen := func(labels map[string]string) {
		if last == nil || !maps.Equal(labels, last) {
			last = labels
			update(labels)
		}
	}
	retry := NewRetry(log, "the node's labels", "cannot follow the node's labels, on which pools with a nodeSelector depend")
	for {
		began := time.Now()
		if err := c.follow(ctx, seen, retry.logRecovery); err != nil {
			retry.FailedUnlessStopped(ctx, err)
		}
		if time.Since(began) > maxPause { // a watch that ends at once must not make the plugin ask more often
			retry.shortenPause()
		}
		if !wake.Sleep(ctx, retry.Pause()) {
			return
		}
	}
}

// follow reads the node's labels, and then watches them until the watch ends. It calls watching once the watch is open.
//
// The watch starts from the API server's cache, and not from the Node's own version, which may be too old for that.
// Such a watch begins with the present state, so no change is lost between the read and the watch.
func (c *Client) follow(ctx context.Context, seen func(map[string]string), watching func()) error {
	labels, err := c.Labels(ctx)
	if err != nil {
		return err
	}
	seen(labels)
	nodes, err := c.nodes()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, Jitter(watchTime))
	defer cancel()
	events, err := nodes.Watch(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: c.Name, ResourceVersion: fromCache}))
	if err != nil {
		return Advise(err, labelRights)
	}
	defer events.Stop()
	watching()
	for event := range events.ResultChan() {
		if ctx.Err() != nil || event.Type == watch.Deleted {
			break
		}
		node, ok := event.Object.(*metav1.PartialObjectMetadata)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		seen(labelsOf(node))
	}
	return nil
}

func (c *Client) nodes() (metadata.ResourceInterface, error) {
	config, connections, err := c.Connect()
	if err != nil {
		return nil, err
	}
	client, err := metadata.NewForConfigAndClient(config, connections)
	if err != nil {
		return nil, err
	}
	return client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "nodes"}), nil
}

func labelsOf(node *metav1.PartialObjectMetadata) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, node.Labels)
	return labels
}
