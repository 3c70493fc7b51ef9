package nodereport

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/kubeapi"
)

const (
	conditionType = "RDMAHealthy"
	component     = "k8s-rdma-shared-dp"
)

// The API's own types would add several MiB to the binary, so these have the few fields that are used.
type (
	condition struct {
		Type               string      `json:"type"`
		Status             string      `json:"status"`
		Reason             string      `json:"reason"`
		Message            string      `json:"message"`
		LastHeartbeatTime  metav1.Time `json:"lastHeartbeatTime"`
		LastTransitionTime metav1.Time `json:"lastTransitionTime"`
	}
	node struct {
		Status struct {
			Conditions []condition `json:"conditions"`
		} `json:"status"`
	}
	event struct {
		Metadata           metav1.ObjectMeta `json:"metadata"`
		InvolvedObject     map[string]string `json:"involvedObject"`
		Source             map[string]string `json:"source"`
		ReportingComponent string            `json:"reportingComponent"`
		ReportingInstance  string            `json:"reportingInstance"`
		Type               string            `json:"type"`
		Reason             string            `json:"reason"`
		Message            string            `json:"message"`
		FirstTimestamp     metav1.Time       `json:"firstTimestamp"`
		LastTimestamp      metav1.Time       `json:"lastTimestamp"`
		Count              int               `json:"count"`
	}
)

// An api is the API server, for one node. It connects on first use.
type api struct {
	nodeName, kubeconfig string
	client               *rest.RESTClient
	disconnect           func()
}

func (a *api) connect() error {
	if a.client != nil {
		return nil
	}
	config, disconnect, err := kubeapi.Config(a.nodeName, a.kubeconfig)
	if err != nil {
		return err
	}
	config = metadata.ConfigFor(config) // for its decoder of errors
	config.AcceptContentTypes = "application/json"
	config.ContentType = "application/json"
	config.Timeout = kubeapi.Timeout
	config.QPS = -1 // the reporter has its own limit
	a.disconnect = disconnect
	a.client, err = rest.UnversionedRESTClientFor(config)
	return err
}

func (a *api) close() {
	if a.disconnect != nil {
		a.disconnect()
	}
}

// readCondition returns a zero condition if the node has none.
func (a *api) readCondition(ctx context.Context) (condition, error) {
	if err := a.connect(); err != nil {
		return condition{}, err
	}
	data, err := send(ctx, a.client.Get().AbsPath("/api/v1/nodes", a.nodeName).Param("resourceVersion", kubeapi.FromCache))
	if err != nil {
		return condition{}, err
	}
	var n node
	err = json.Unmarshal(data, &n)
	if i := slices.IndexFunc(n.Status.Conditions, func(c condition) bool { return c.Type == conditionType }); i >= 0 {
		return n.Status.Conditions[i], err
	}
	return condition{}, err
}

// writeCondition leaves the other conditions alone: a strategic merge goes by type.
func (a *api) writeCondition(ctx context.Context, c condition) error {
	var patch node
	patch.Status.Conditions = []condition{c}
	body, err := json.Marshal(patch)
	if err == nil {
		_, err = send(ctx, a.client.Patch(types.StrategicMergePatchType).AbsPath("/api/v1/nodes", a.nodeName, "status").Body(body))
	}
	return err
}

func (a *api) record(ctx context.Context, kind, reason, message string) error {
	now := metav1.NewTime(time.Now())
	body, err := json.Marshal(event{
		Metadata: metav1.ObjectMeta{GenerateName: "rdma-"},
		// kubelet gives the node's name as its UID, and "kubectl describe node" looks for that.
		InvolvedObject:     map[string]string{"apiVersion": "v1", "kind": "Node", "name": a.nodeName, "uid": a.nodeName},
		Source:             map[string]string{"component": component, "host": a.nodeName},
		ReportingComponent: component, ReportingInstance: a.nodeName,
		Type: kind, Reason: reason, Message: message, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
	if err == nil {
		_, err = send(ctx, a.client.Post().AbsPath("/api/v1/namespaces/default/events").SetHeader("Content-Type", "application/json").Body(body))
	}
	return err
}

// send does not retry, since the reporter does so with jitter.
func send(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.MaxRetries(0).Do(ctx)
	if err := result.Error(); apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("%w: grant what the report-to-node component, or the chart's reportToNode, grants", err)
	} else if err != nil {
		return nil, err
	}
	return result.Raw()
}
