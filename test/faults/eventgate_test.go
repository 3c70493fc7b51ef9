package faults

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

const forbiddenNamespace = "closing"

// An eventGate stands before the stand-in API server. It can delay and refuse Events, and passes all else on.
type eventGate struct {
	kubeconfig string
	// forbids makes forbiddenNamespace refuse Events, as a namespace does while it is being deleted.
	forbids atomic.Bool
	delay   atomic.Int64
	proxy   *httputil.ReverseProxy
}

func startEventGate(t *testing.T, api *apiserver.Server) *eventGate {
	t.Helper()
	kubeconfig, err := clientcmd.LoadFromFile(api.Kubeconfig)
	rig.Must(t, err)
	cluster := kubeconfig.Clusters[kubeconfig.Contexts[kubeconfig.CurrentContext].Cluster]
	target, err := url.Parse(cluster.Server)
	rig.Must(t, err)

	// Idle connections would look like a leak, so neither side keeps any.
	g := &eventGate{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), proxy: httputil.NewSingleHostReverseProxy(target)}
	g.proxy.Transport = &http.Transport{DisableKeepAlives: true}
	g.proxy.ErrorLog = log.New(io.Discard, "", 0) // each cancelled watch is an error
	routes := http.NewServeMux()
	routes.Handle("/", g.proxy)
	routes.HandleFunc("POST /api/v1/namespaces/{namespace}/events", g.serveEvent)
	server := httptest.NewUnstartedServer(routes)
	server.Config.SetKeepAlivesEnabled(false)
	server.Config.ReadHeaderTimeout = 10 * time.Second
	server.Start()
	t.Cleanup(server.Close)

	cluster.Server = server.URL
	rig.Must(t, clientcmd.WriteToFile(*kubeconfig, g.kubeconfig))
	return g
}

func (g *eventGate) setDelay(delay time.Duration) { g.delay.Store(int64(delay)) }

func (g *eventGate) reset() {
	g.forbids.Store(false)
	g.setDelay(0)
}

func (g *eventGate) serveEvent(w http.ResponseWriter, r *http.Request) {
	// The server notices that a client has given up only after the body has been read.
	body, err := io.ReadAll(r.Body)
	if err != nil || !wake.Sleep(r.Context(), time.Duration(g.delay.Load())) {
		return
	}
	if g.forbids.Load() && r.PathValue("namespace") == forbiddenNamespace {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	r.URL.Path = "/api/v1/namespaces/default/events" // the stand-in keeps all Events there
	g.proxy.ServeHTTP(w, r)
}
