// Package apiserver stands in for the Kubernetes API server, for one node and the objects about it.
package apiserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	resourceapi "k8s.io/api/resource/v1"
)

// NodeName is the name of the one node.
const NodeName = "worker"

// A Server is safe for concurrent use.
type Server struct {
	Kubeconfig string
	// Watches counts the watches that are open.
	Watches atomic.Int64
	// Requests counts all requests.
	Requests atomic.Int64
	// WithholdLabels fails the requests for the labels alone.
	WithholdLabels atomic.Bool

	mu sync.Mutex
	// versions holds the labels at each resource version, from 1.
	versions  []map[string]string
	status    int
	afterRead map[string]string
	objects   Objects
	routes    http.ServeMux
}

// Start returns a server whose node has these labels. It runs until the test ends.
func Start(tb testing.TB, labels map[string]string) *Server {
	tb.Helper()
	s, stop, err := New(filepath.Join(tb.TempDir(), "kubeconfig"), labels)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(stop)
	return s
}

// New starts a server, and writes a kubeconfig for it.
func New(kubeconfig string, labels map[string]string) (s *Server, stop func(), err error) {
	s = &Server{Kubeconfig: kubeconfig, versions: []map[string]string{labels}, status: http.StatusOK, objects: Objects{
		Version: "v1.37.2", NodeUID: "1", revision: 1, watchers: map[chan string]bool{},
		Slices: map[string]resourceapi.ResourceSlice{}, Claims: map[string]resourceapi.ResourceClaim{},
	}}
	s.addRoutes()
	server := httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	// Idle connections would look like a leak. A client also has one, for 90 s,
	// if its request is cancelled while it dials.
	server.Config.SetKeepAlivesEnabled(false)
	server.Config.ReadHeaderTimeout = 10 * time.Second
	server.Start()
	text := fmt.Appendf(nil, `{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
		"clusters": [{"name": "c", "cluster": {"server": %q}}]}`, server.URL)
	return s, server.Close, os.WriteFile(kubeconfig, text, 0o600)
}

// Label replaces the node's labels.
func (s *Server) Label(labels map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.versions = append(s.versions, labels)
}

// LabelAfterRead replaces the labels between the next read and the watch that follows it.
func (s *Server) LabelAfterRead(labels map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.afterRead = labels
}

// Answer sets the HTTP status of all answers. With 0, connections break.
func (s *Server) Answer(status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status = status
}

func (s *Server) state() (versions []map[string]string, status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.versions, s.status
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.Requests.Add(1)
	w.Header().Set("Content-Type", "application/json")
	switch versions, status := s.state(); {
	case status == 0:
		panic(http.ErrAbortHandler)
	case status != http.StatusOK:
		w.WriteHeader(status)
	case s.WithholdLabels.Load() && strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata"):
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/api/v1/nodes/"+NodeName:
		s.mu.Lock()
		if s.afterRead != nil {
			s.versions, s.afterRead = append(s.versions, s.afterRead), nil
		}
		s.mu.Unlock()
		if strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata") {
			fmt.Fprint(w, node(versions, len(versions)))
			return
		}
		s.With(func(o *Objects) {
			if o.NodeUID == "" {
				w.WriteHeader(http.StatusNotFound)
				return
			}
			conditions, _ := json.Marshal(o.Conditions)
			fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Node", "metadata": {"uid": %q}, "status": {"conditions": %s}}`,
				o.NodeUID, conditions)
		})
	case r.FormValue("watch") == "true" && r.FormValue("fieldSelector") == "metadata.name="+NodeName:
		s.watch(w, r)
	default:
		s.routes.ServeHTTP(w, r)
	}
}

func (s *Server) watch(w http.ResponseWriter, r *http.Request) {
	s.Watches.Add(1)
	defer s.Watches.Add(-1)
	present, _ := s.state()
	seen := len(present) - 1
	for r.Context().Err() == nil {
		versions, status := s.state()
		if status != http.StatusOK {
			return
		}
		for ; seen < len(versions); seen++ {
			fmt.Fprintf(w, `{"type": "MODIFIED", "object": %s}`+"\n", node(versions, seen+1))
		}
		_ = http.NewResponseController(w).Flush()
		time.Sleep(5 * time.Millisecond)
	}
}

func node(versions []map[string]string, version int) string {
	labels, _ := json.Marshal(versions[version-1])
	return fmt.Sprintf(`{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata",
		"metadata": {"name": %q, "resourceVersion": "%d", "labels": %s}}`, NodeName, version, labels)
}
