package kubectl

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fleet"
)

// complete gives a flag its completion. That fails only for a flag that the command lacks, which a test would show.
func complete(command *cobra.Command, flag string, completion cobra.CompletionFunc) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, completion))
}

func (a *app) completeKubeFlags(root *cobra.Command) {
	complete(root, "context", func(_ *cobra.Command, _ []string, start string) ([]string, cobra.ShellCompDirective) {
		kubeconfig, _ := a.kubeFlags.ToRawKubeConfigLoader().RawConfig() // without one, there is nothing to offer
		return startingWith(start, slices.Sorted(maps.Keys(kubeconfig.Contexts)))
	})
	complete(root, "namespace", a.completeWith((*cluster).namespaceNames))
}

// A nameLister returns the names of some objects of a cluster.
type nameLister func(*cluster, context.Context) []string

// completeWith returns a completion that asks the cluster.
func (a *app) completeWith(list nameLister) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, start string) ([]string, cobra.ShellCompDirective) {
		c, err := a.connect()
		if err != nil {
			return startingWith(start, nil)
		}
		return startingWith(start, list(c, command.Context()))
	}
}

// completeArgument is for a command that takes one argument.
func (a *app) completeArgument(list nameLister) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, start string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return startingWith(start, nil)
		}
		return a.completeWith(list)(command, args, start)
	}
}

func startingWith(start string, names []string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, start) }), cobra.ShellCompDirectiveNoFileComp
}

// These functions ignore errors, since a completion has no place to show one.

func (c *cluster) nodeNames(ctx context.Context) (names []string) {
	_ = c.eachNode(ctx, "", func(node *corev1.Node) { names = append(names, node.Name) })
	return names
}

func (c *cluster) resourceNames(ctx context.Context) []string {
	var nodes []fleet.Node
	_ = c.eachNode(ctx, "", func(node *corev1.Node) { nodes = append(nodes, nodeFilter{}.describe(node)) })
	return offeredResources(nodes)
}

func (c *cluster) podNames(ctx context.Context) (names []string) {
	_ = c.eachPod(ctx, c.namespace, metav1.ListOptions{}, func(pod *corev1.Pod) { names = append(names, pod.Name) })
	return names
}

func (c *cluster) namespaceNames(ctx context.Context) (names []string) {
	list, err := c.core.Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	for _, namespace := range list.Items {
		names = append(names, namespace.Name)
	}
	return names
}
