package node

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type labels = map[string]string

// follow returns a function that waits for the next update, and checks it.
func follow(t *testing.T, api *apiserver.Server, log *rig.Log) (expect func(want string)) {
	t.Helper()
	updates := make(chan labels, 10)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		client := Client{Name: apiserver.NodeName, Kubeconfig: api.Kubeconfig}
		defer client.Close()
		client.WatchLabels(t.Context(), slog.New(slog.NewTextHandler(log, nil)), func(l labels) { updates <- l })
	})
	t.Cleanup(watcher.Wait)
	return func(want string) {
		t.Helper()
		select {
		case got := <-updates:
			if got == nil || fmt.Sprint(got) != want {
				t.Fatalf("got %#v, want %s", got, want)
			}
		case <-time.After(time.Minute):
			t.Fatalf("no update to %s: %s", want, log)
		}
	}
}

func TestEachChangeArrivesOnce(t *testing.T) {
	api := apiserver.Start(t, nil)
	expect := follow(t, api, &rig.Log{})
	expect("map[]")
	api.Label(labels{"a": "x"})
	expect("map[a:x]")
	for _, l := range []labels{{"a": "x"}, {"a": ""}, nil} {
		api.Label(l)
	}
	expect("map[a:]")
	expect("map[]")
}

func TestChangeBeforeTheFirstReadOrJustAfterItIsSeen(t *testing.T) {
	api := apiserver.Start(t, nil)
	api.Label(labels{"a": "before"})
	api.LabelAfterRead(labels{"a": "after"})
	expect := follow(t, api, &rig.Log{})
	expect("map[a:before]")
	expect("map[a:after]")
}

func TestFailingAPIServerIsReportedOnceAndOutlasted(t *testing.T) {
	for want, status := range map[string]int{"EOF": 0, "allow get and watch on nodes": http.StatusForbidden} {
		t.Run(want, func(t *testing.T) {
			api, log := apiserver.Start(t, labels{"a": "x"}), &rig.Log{}
			api.Answer(status)
			expect := follow(t, api, log)
			for api.Requests.Load() < 3 || log.Count("ERROR") == 0 {
				time.Sleep(10 * time.Millisecond)
			}
			api.Answer(http.StatusOK)
			expect("map[a:x]")
			if log.Count("level=ERROR") != 1 || log.Count(want) != 1 {
				t.Errorf("want one error in:\n%s", log)
			}
		})
	}
}

func TestLabelsSaysWhatIsMissing(t *testing.T) {
	api := apiserver.Start(t, nil)
	for want, client := range map[string]*Client{
		"set --node-name":         {Kubeconfig: api.Kubeconfig},
		"is --node-name the name": {Name: "other", Kubeconfig: api.Kubeconfig},
		"or set --kubeconfig":     {Name: apiserver.NodeName, Kubeconfig: api.Kubeconfig + ".absent"},
	} {
		if _, err := client.Labels(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
