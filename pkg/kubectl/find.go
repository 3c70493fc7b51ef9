package kubectl

// This file finds the plugin's pods. Their names, labels and namespace depend on the installation, so it goes by their spec.

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// usualLabels are those of the chart, of the kustomize base and of Network Operator.
var usualLabels = []string{"app.kubernetes.io/name=k8s-rdma-shared-dp", "name=rdma-shared-dp-ds", "app=rdma-shared-dp"}

// found is the result of a search for the plugin's pods.
type found struct {
	byNode       map[string][]plugin
	isRollingOut bool
}

func (f found) add(pod *corev1.Pod) {
	if p, isPlugin := asPlugin(pod); isPlugin {
		f.byNode[p.node] = append(f.byNode[p.node], p)
	}
}

// findPlugins searches the namespace of -n, or else the whole cluster. node is empty for all nodes.
// A user who may not search the whole cluster gets the namespace of the context.
func (c *cluster) findPlugins(ctx context.Context, node string) (found, error) {
	if c.isNamespaceGiven {
		return c.findPluginsIn(ctx, c.namespace, node)
	}
	all, err := c.findPluginsIn(ctx, metav1.NamespaceAll, node)
	if !lacksRight(err) {
		return all, err
	}
	if own, ownErr := c.findPluginsIn(ctx, c.namespace, node); ownErr == nil && len(own.byNode) > 0 {
		return own, nil
	}
	return all, fmt.Errorf("%w: give the plugin's namespace with -n", err)
}

func (c *cluster) findPluginsIn(ctx context.Context, namespace, node string) (found, error) {
	result := found{byNode: map[string][]plugin{}}
	if node != "" {
		return result, c.eachPod(ctx, namespace, onNode(node), result.add)
	}

	// A large cluster has too many pods to look at each. So the DaemonSets tell which labels to ask for.
	daemonSets, err := c.pluginDaemonSets(ctx, namespace)
	if err != nil && !apierrors.IsForbidden(err) {
		return result, err
	}
	type query struct{ namespace, labels string }
	var queries []query
	for _, d := range daemonSets {
		queries = append(queries, query{namespace: d.Namespace, labels: metav1.FormatLabelSelector(d.Spec.Selector)})
		result.isRollingOut = result.isRollingOut || isRollingOut(d)
	}
	if len(queries) == 0 {
		for _, labels := range usualLabels {
			queries = append(queries, query{namespace: namespace, labels: labels})
		}
	}
	for _, q := range queries {
		if err := c.eachPod(ctx, q.namespace, metav1.ListOptions{LabelSelector: q.labels}, result.add); err != nil {
			return result, err
		}
	}
	return result, nil
}

// isRollingOut is false for the strategy OnDelete, with which old pods can stay for good.
func isRollingOut(d appsv1.DaemonSet) bool {
	hasOldPods := d.Status.UpdatedNumberScheduled < d.Status.DesiredNumberScheduled
	return hasOldPods && d.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType
}

func (c *cluster) pluginDaemonSets(ctx context.Context, namespace string) ([]appsv1.DaemonSet, error) {
	var ours []appsv1.DaemonSet
	err := inPages(metav1.ListOptions{}, func(options metav1.ListOptions) (string, error) {
		page, err := c.apps.DaemonSets(namespace).List(ctx, options)
		if err != nil {
			return "", err
		}
		for _, d := range page.Items {
			if pluginContainer(&d.Spec.Template.Spec) != nil {
				ours = append(ours, d)
			}
		}
		return page.Continue, nil
	})
	return ours, err
}

// onNode selects the pods of one node.
func onNode(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", name).String()}
}
