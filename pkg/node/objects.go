package node

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

const component = report.EventSource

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

// readConditions returns the node's conditions by their types.
func (c *Client) readConditions(ctx context.Context) (map[string]condition, error) {
	data, err := c.send(ctx, http.MethodGet, "/api/v1/nodes/"+c.Name, nil)
	if err != nil {
		return nil, err
	}
	var n node
	err = json.Unmarshal(data, &n)
	conditions := map[string]condition{}
	for _, c := range n.Status.Conditions {
		conditions[c.Type] = c
	}
	return conditions, err
}

// writeConditions replaces these conditions. The others stay, since a strategic merge goes by type.
func (c *Client) writeConditions(ctx context.Context, wanted []condition) error {
	var patch node
	patch.Status.Conditions = wanted
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = c.send(ctx, http.MethodPatch, "/api/v1/nodes/"+c.Name+"/status", body)
	return err
}

// record makes an Event about a pod. For the zero pod, the Event is about the Node.
func (c *Client) record(ctx context.Context, pod holders.Pod, m message) error {
	// kubelet gives the node's name as its UID, and "kubectl describe node" looks for that.
	about := map[string]string{"apiVersion": "v1", "kind": "Node", "name": c.Name, "uid": c.Name}
	if pod.Name != "" {
		about = map[string]string{"apiVersion": "v1", "kind": "Pod", "namespace": pod.Namespace, "name": pod.Name, "uid": pod.UID}
	}
	now := metav1.NewTime(time.Now())
	body, err := json.Marshal(event{
		Metadata:           metav1.ObjectMeta{GenerateName: "rdma-"},
		InvolvedObject:     about,
		Source:             map[string]string{"component": component, "host": c.Name},
		ReportingComponent: component,
		ReportingInstance:  c.Name,
		Type:               m.eventType,
		Reason:             m.reason,
		Message:            m.text,
		FirstTimestamp:     now,
		LastTimestamp:      now,
		Count:              1,
	})
	if err != nil {
		return err
	}
	namespace := cmp.Or(pod.Namespace, metav1.NamespaceDefault)
	_, err = c.send(ctx, http.MethodPost, "/api/v1/namespaces/"+namespace+"/events", body)
	return err
}

// send makes one request. It does not retry, since its callers do so with jitter.
func (c *Client) send(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	config, connections, err := c.Connect()
	if err != nil {
		return nil, err
	}
	client, err := rest.UnversionedRESTClientForConfigAndClient(metadata.ConfigFor(config), connections) // for its decoder of errors
	if err != nil {
		return nil, err
	}
	request := client.Verb(method).AbsPath(path).Timeout(Timeout).MaxRetries(0).SetHeader("Accept", "application/json")
	switch method {
	case http.MethodGet:
		request.Param("resourceVersion", fromCache)
	case http.MethodPatch:
		request.SetHeader("Content-Type", string(types.StrategicMergePatchType)).Body(body)
	default:
		request.SetHeader("Content-Type", "application/json").Body(body)
	}
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, Advise(err, "the plugin needs the rights of the report-to-node component, or of the chart's reportToNode")
	}
	return result.Raw()
}
