package node

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestCloseEndsTheRequestsThatAreOpen(t *testing.T) {
	api := apiserver.Start(t, nil)
	client := Client{Name: apiserver.NodeName, Kubeconfig: api.Kubeconfig}
	client.Close() // it has not connected yet

	ignore := func(map[string]string) {}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = client.follow(t.Context(), ignore, client.Close) // how a broken watch ends is up to client-go
	}()
	rig.Await(t, "the end of the watch", func() bool {
		select {
		case <-ended:
			return true
		default:
			return false
		}
	})
}

func TestANamespaceThatIsBeingDeletedGetsNoAdviceOnRights(t *testing.T) {
	err := apierrors.NewForbidden(schema.GroupResource{Resource: "events"}, "", errors.New("refused"))
	if got := Advise(err, "the fix").Error(); !strings.HasSuffix(got, ": the fix") {
		t.Error("for a lack of rights, got", got)
	}
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}
	if got := Advise(err, "the fix").Error(); got != err.Error() {
		t.Error("got", got)
	}
}
