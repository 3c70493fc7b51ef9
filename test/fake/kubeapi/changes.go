package kubeapi

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
)

// Change runs a function while the server reads and writes nothing.
func (c *Cluster) Change(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// changes creates, patches and deletes objects, and leaves each other request to read. No garbage is collected.
func changes[T metav1.Object](c *Cluster, all *[]T, read http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			read(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		c.mu.Lock()
		defer c.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		if r.Method == http.MethodPost {
			create(c, all, w, body, r.PathValue("namespace"))
			return
		}

		i := slices.IndexFunc(*all, func(o T) bool {
			return o.GetNamespace() == r.PathValue("namespace") && o.GetName() == r.PathValue("name")
		})
		if i < 0 {
			fail(w, http.StatusNotFound, metav1.StatusReasonNotFound, "not found")
			return
		}
		object := (*all)[i]
		if r.Method == http.MethodDelete {
			*all = slices.Delete(*all, i, i+1)
		} else if err := json.Unmarshal(body, object); err != nil { // for plain fields, that is a merge patch
			fail(w, http.StatusBadRequest, metav1.StatusReasonBadRequest, err.Error())
			return
		}
		_ = json.NewEncoder(w).Encode(object)
	}
}

func create[T metav1.Object](c *Cluster, all *[]T, w http.ResponseWriter, body []byte, namespace string) {
	decoded, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	object, isRightType := decoded.(T)
	if !isRightType {
		fail(w, http.StatusBadRequest, metav1.StatusReasonBadRequest, fmt.Sprint("the body is wrong: ", err))
		return
	}
	object.SetNamespace(namespace)
	object.SetUID(types.UID(fmt.Sprintf("%T-%s", object, object.GetName())))
	if pod, isPod := decoded.(*corev1.Pod); isPod {
		if err := c.Admit(pod); err != nil {
			fail(w, http.StatusForbidden, metav1.StatusReasonForbidden, fmt.Sprintf("pods %q is forbidden: %v", pod.Name, err))
			return
		}
	}
	*all = append(*all, object)
	_ = json.NewEncoder(w).Encode(object)
}
