package kubectl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"
	"k8s.io/client-go/rest"
)

const defaultTimeout = 20 * time.Second

// A cluster is the API server that the flags name.
type cluster struct {
	config   *rest.Config
	core     *coreclient.CoreV1Client
	apps     *appsclient.AppsV1Client
	batch    *batchclient.BatchV1Client
	resource *resourceclient.ResourceV1Client
	// namespace is that of -n, or else that of the context. isNamespaceGiven tells which.
	namespace        string
	isNamespaceGiven bool
	// timeout bounds each exec.
	timeout time.Duration
}

// connect reads the kubeconfig. It does not call the API server yet.
func (a *app) connect() (*cluster, error) {
	if a.timeout < 0 {
		return nil, errors.New("--timeout must be above 0, such as 20s")
	}
	config, err := a.kubeFlags.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	c := &cluster{config: config, timeout: cmp.Or(a.timeout, config.Timeout, defaultTimeout)}
	config.Timeout = cmp.Or(config.Timeout, c.timeout)
	config.QPS = -1 // the number of workers is the limit

	var namespaceErr, coreErr, appsErr, batchErr, resourceErr error
	c.namespace, c.isNamespaceGiven, namespaceErr = a.kubeFlags.ToRawKubeConfigLoader().Namespace()
	c.core, coreErr = coreclient.NewForConfig(config)
	c.apps, appsErr = appsclient.NewForConfig(config)
	c.batch, batchErr = batchclient.NewForConfig(config)
	c.resource, resourceErr = resourceclient.NewForConfig(config)
	return c, cmp.Or(namespaceErr, coreErr, appsErr, batchErr, resourceErr)
}

// inPages calls list for each page of a list. list returns the token of the next page.
// So the objects of a large cluster are never all in memory at once.
func inPages(options metav1.ListOptions, list func(metav1.ListOptions) (next string, err error)) error {
	options.Limit = 250
	for {
		next, err := list(options)
		if err != nil || next == "" {
			return err
		}
		options.Continue = next
	}
}

func (c *cluster) eachNode(ctx context.Context, selector string, use func(*corev1.Node)) error {
	err := inPages(metav1.ListOptions{LabelSelector: selector}, func(options metav1.ListOptions) (string, error) {
		page, err := c.core.Nodes().List(ctx, options)
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			use(&page.Items[i])
		}
		return page.Continue, nil
	})
	return needing(right{verb: "list", resource: "nodes"}, err)
}

// eachPod takes "" for all namespaces.
func (c *cluster) eachPod(ctx context.Context, namespace string, options metav1.ListOptions, use func(*corev1.Pod)) error {
	err := inPages(options, func(options metav1.ListOptions) (string, error) {
		page, err := c.core.Pods(namespace).List(ctx, options)
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			use(&page.Items[i])
		}
		return page.Continue, nil
	})
	return needing(right{verb: "list", resource: "pods", namespace: namespace}, err)
}

// eachClaim takes "" for all namespaces.
func (c *cluster) eachClaim(ctx context.Context, namespace string, use func(*resourcev1.ResourceClaim)) error {
	err := inPages(metav1.ListOptions{}, func(options metav1.ListOptions) (string, error) {
		page, err := c.resource.ResourceClaims(namespace).List(ctx, options)
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			use(&page.Items[i])
		}
		return page.Continue, nil
	})
	return needing(right{verb: "list", resource: "resourceclaims", namespace: namespace}, err)
}

// A right is one that RBAC can give. As an error, it tells that the user lacks it.
type right struct {
	verb, resource string
	// namespace is empty for the whole cluster.
	namespace string
}

func (r right) Error() string {
	where := "the whole cluster"
	if r.namespace != "" {
		where = "the namespace " + r.namespace
	}
	return fmt.Sprintf("you lack the right to %s %s in %s", r.verb, r.resource, where)
}

// needing returns the right in place of the error of a call that the API server has forbidden.
// That error names the user and the object, so its text would differ between nodes, and could not be folded into one line.
func needing(r right, err error) error {
	if apierrors.IsForbidden(err) {
		return r
	}
	return err
}

func lacksRight(err error) bool { return errors.As(err, new(right)) }
