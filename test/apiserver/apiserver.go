// Package apiserver stands in for the Kubernetes API server, for the metadata of one node.
package apiserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// NodeName is the name of the one node.
const NodeName = "worker"

// A Server answers until its test ends.
type Server struct {
	Kubeconfig string
	// Watches counts the watches that are open.
	Watches atomic.Int64
	// Requests counts all requests.
	Requests atomic.Int64

	mu sync.Mutex
	// versions holds the labels at each resource version, from 1.
	versions  []map[string]string
	status    int
	afterRead map[string]string
}

// Start returns a server whose node has these labels.
func Start(t *testing.T, labels map[string]string) *Server {
	t.Helper()
	s := &Server{Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), versions: []map[string]string{labels}, status: http.StatusOK}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	kubeconfig := fmt.Sprintf(`{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
		"clusters": [{"name": "c", "cluster": {"server": %q}}]}`, server.URL)
	if err := os.WriteFile(s.Kubeconfig, []byte(kubeconfig), 0o600); err != nil {
		t.Fatal(err)
	}
	return s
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
	case r.URL.Path == "/api/v1/nodes/"+NodeName:
		s.mu.Lock()
		if s.afterRead != nil {
			s.versions, s.afterRead = append(s.versions, s.afterRead), nil
		}
		s.mu.Unlock()
		fmt.Fprint(w, node(versions, len(versions)))
	case r.FormValue("watch") == "true" && r.FormValue("fieldSelector") == "metadata.name="+NodeName:
		s.watch(w, r)
	default:
		w.WriteHeader(http.StatusNotFound)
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
