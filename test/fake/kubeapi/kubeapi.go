// Package kubeapi is a stand-in for the API server of a whole cluster, with what
// "kubectl rdma" uses: lists with selectors and pages, the objects of a test, logs, and exec over WebSocket.
package kubeapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/gorilla/websocket"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

// A Cluster is what the server has. While a command runs, change it only through [Cluster.Change].
type Cluster struct {
	Nodes      []*corev1.Node
	Pods       []*corev1.Pod
	DaemonSets []*appsv1.DaemonSet
	Events     []*corev1.Event
	ConfigMaps []*corev1.ConfigMap
	Claims     []*resourcev1.ResourceClaim
	// Exec answers a command in a pod. Its context ends when the server stops.
	Exec func(ctx context.Context, pod string, command []string) Output
	// Allows tells whether the user has a right, such as that to "pods/exec". namespace is empty for the whole cluster.
	// If it is nil, the user has all rights.
	Allows func(resource, namespace string) bool

	// Jobs and Templates are those that a client has created.
	Jobs      []*batchv1.Job
	Templates []*resourcev1.ResourceClaimTemplate
	// Admit does to a new pod what admission, the scheduler and kubelet would. Its error forbids the pod.
	Admit func(*corev1.Pod) error

	mu sync.RWMutex
}

// An Output is the result of a command.
type Output struct {
	Stdout, Stderr string
	ExitCode       int
	// Hangs keeps the command from ending after it has printed.
	Hangs bool
}

// Start serves the cluster, and writes a kubeconfig into a folder. Its context has the namespace "default".
func (c *Cluster) Start(dir string) (kubeconfig string, stop func(), err error) {
	ctx, cancel := context.WithCancel(context.Background())
	server := httptest.NewTLSServer(c.handler(ctx))
	kubeconfig = filepath.Join(dir, "kubeconfig")
	err = os.WriteFile(kubeconfig, fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": %q, "insecure-skip-tls-verify": true}}],
		"users": [{"name": "test", "user": {"token": "test"}}],
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}},
			{"name": "system", "context": {"cluster": "test", "user": "test", "namespace": "kube-system"}}]}`, server.URL), 0o600)
	return kubeconfig, func() { cancel(); server.Close() }, err
}

func (c *Cluster) handler(ctx context.Context) http.Handler {
	mux := http.NewServeMux()
	serve := func(group, resource string, handle http.HandlerFunc, suffixes ...string) {
		guarded := func(w http.ResponseWriter, r *http.Request) {
			if c.Allows != nil && !c.Allows(resource, r.PathValue("namespace")) {
				fail(w, http.StatusForbidden, metav1.StatusReasonForbidden, resource+" is forbidden: the user cannot create resource, or read it")
				return
			}
			handle(w, r)
		}
		for _, suffix := range suffixes {
			mux.HandleFunc(group+suffix, guarded)
			mux.HandleFunc(group+"/namespaces/{namespace}"+suffix, guarded)
		}
	}
	const core = "/api/v1"
	serve(core, "nodes", objects(c, &c.Nodes, nil), "/nodes", "/nodes/{name}")
	serve(core, "pods", changes(c, &c.Pods, objects(c, &c.Pods, func(p *corev1.Pod) fields.Set {
		return fields.Set{"spec.nodeName": p.Spec.NodeName, "status.phase": string(p.Status.Phase)}
	})), "/pods", "/pods/{name}")
	serve(core, "events", objects(c, &c.Events, func(e *corev1.Event) fields.Set {
		return fields.Set{"involvedObject.uid": string(e.InvolvedObject.UID)}
	}), "/events")
	serve(core, "configmaps", changes(c, &c.ConfigMaps, objects(c, &c.ConfigMaps, nil)), "/configmaps", "/configmaps/{name}")
	serve("/apis/apps/v1", "daemonsets", objects(c, &c.DaemonSets, nil), "/daemonsets")
	serve("/apis/batch/v1", "jobs", changes(c, &c.Jobs, objects(c, &c.Jobs, nil)), "/jobs", "/jobs/{name}")
	serve("/apis/resource.k8s.io/v1", "resourceclaims", objects(c, &c.Claims, nil), "/resourceclaims")
	serve("/apis/resource.k8s.io/v1", "resourceclaimtemplates", changes(c, &c.Templates, nil), "/resourceclaimtemplates")
	serve(core, "pods/exec", func(w http.ResponseWriter, r *http.Request) { c.exec(ctx, w, r) }, "/pods/{name}/exec")
	serve(core, "pods/log", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "the log of %s, previous: %t\n", r.PathValue("name"), r.FormValue("previous") == "true")
	}, "/pods/{name}/log")
	return mux
}

func fail(w http.ResponseWriter, code int32, reason metav1.StatusReason, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(code))
	_ = json.NewEncoder(w).Encode(metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: code, Reason: reason, Message: message,
	})
}

// objects serves one object by its name, or a page of those that match. fieldsOf may be nil.
func objects[T metav1.Object](c *Cluster, all *[]T, fieldsOf func(T) fields.Set) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		byLabel, labelErr := labels.Parse(r.FormValue("labelSelector"))
		byField, fieldErr := fields.ParseSelector(r.FormValue("fieldSelector"))
		if labelErr != nil || fieldErr != nil {
			fail(w, http.StatusBadRequest, metav1.StatusReasonBadRequest, "a selector is wrong")
			return
		}
		namespace, name := r.PathValue("namespace"), r.PathValue("name")
		matches := func(o T) bool {
			hasPlace := (namespace == "" || namespace == o.GetNamespace()) && (name == "" || name == o.GetName())
			return hasPlace && byLabel.Matches(labels.Set(o.GetLabels())) && (byField.Empty() || byField.Matches(fieldsOf(o)))
		}

		c.mu.RLock()
		defer c.mu.RUnlock()
		var page struct {
			metav1.ListMeta `json:"metadata"`
			Items           []T `json:"items"`
		}
		first, _ := strconv.Atoi(r.FormValue("continue"))
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		for i := first; i < len(*all) && page.Continue == ""; i++ {
			if limit > 0 && len(page.Items) == limit {
				page.Continue = strconv.Itoa(i)
			} else if o := (*all)[i]; matches(o) {
				page.Items = append(page.Items, o)
			}
		}
		w.Header().Set("Content-Type", "application/json")
		switch {
		case name == "":
			_ = json.NewEncoder(w).Encode(page)
		case len(page.Items) == 0:
			fail(w, http.StatusNotFound, metav1.StatusReasonNotFound, strconv.Quote(name)+" not found")
		default:
			_ = json.NewEncoder(w).Encode(page.Items[0])
		}
	}
}

// exec speaks version 5 of the protocol, in which each message starts with the number of its stream.
func (c *Cluster) exec(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	const stdout, stderr, result = 1, 2, 3
	upgrader := websocket.Upgrader{Subprotocols: []string{"v5.channel.k8s.io"}}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	send := func(stream byte, data []byte) {
		_ = conn.WriteMessage(websocket.BinaryMessage, append([]byte{stream}, data...))
	}

	output := c.Exec(ctx, r.PathValue("name"), r.URL.Query()["command"])
	send(stdout, []byte(output.Stdout))
	send(stderr, []byte(output.Stderr))
	if output.Hangs {
		<-ctx.Done()
		return
	}
	status := metav1.Status{Status: metav1.StatusSuccess}
	if output.ExitCode != 0 {
		cause := metav1.StatusCause{Type: "ExitCode", Message: strconv.Itoa(output.ExitCode)}
		status = metav1.Status{Status: metav1.StatusFailure, Reason: "NonZeroExitCode", Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{cause}}}
	}
	data, _ := json.Marshal(status)
	send(result, data)

	// To close the connection while the client's ping is unread would reset it, and could lose the output.
	_ = conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""))
	_, _, _ = conn.ReadMessage()
}
