package apiserver

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Objects is what the server stores, apart from labels.
type Objects struct {
	// Version is the server's, and SharingOff makes it drop the fields of shared devices.
	Version    string
	SharingOff bool

	// NodeUID is empty while the Node is deleted.
	NodeUID string
	// DeniesWatch forbids new lists and watches of slices.
	DeniesWatch bool
	// ThrottlesWatch answers new lists and watches of slices with 429.
	ThrottlesWatch bool

	// LosesAnswers makes a write of the conditions fail, after it was applied.
	LosesAnswers bool
	Conditions   []corev1.NodeCondition
	Events       []corev1.Event
	Slices       map[string]resourceapi.ResourceSlice
	Claims       map[string]resourceapi.ResourceClaim
	// Writes counts those that were not a dry run.
	Writes int

	revision int
	watchers map[chan string]bool
}

// With gives access to the objects.
func (s *Server) With(use func(*Objects)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use(&s.objects)
}

// DeleteSlices does what kubelet does when it starts.
func (o *Objects) DeleteSlices() {
	for _, slice := range o.Slices {
		o.change("DELETED", slice)
	}
}

// ReplaceNode also collects the slices of the old Node.
func (o *Objects) ReplaceNode(uid string) {
	o.NodeUID = uid
	o.DeleteSlices()
}

// DenyWatch also ends the watches that are open.
func (o *Objects) DenyWatch() {
	o.DeniesWatch = true
	o.endWatches()
}

// ThrottleWatch also ends the watches that are open.
func (o *Objects) ThrottleWatch() {
	o.ThrottlesWatch = true
	o.endWatches()
}

// MuteWatches makes the open watches miss all further changes, as a watch does just before it breaks.
func (o *Objects) MuteWatches() { clear(o.watchers) }

func (o *Objects) endWatches() {
	for watcher := range o.watchers {
		close(watcher)
	}
	clear(o.watchers)
}

func (o *Objects) change(kind string, slice resourceapi.ResourceSlice) resourceapi.ResourceSlice {
	o.revision++
	slice.ResourceVersion = strconv.Itoa(o.revision)
	o.Slices[slice.Name] = slice
	if kind == "DELETED" {
		delete(o.Slices, slice.Name)
	}
	for watcher := range o.watchers {
		watcher <- sliceEvent(kind, slice)
	}
	return slice
}

func sliceEvent(kind string, slice resourceapi.ResourceSlice) string {
	data, _ := json.Marshal(slice)
	return fmt.Sprintf(`{"type": %q, "object": %s}`+"\n", kind, data)
}

// handle decodes a request's body, and encodes the answer, which is nil for "not found".
func handle[In, Out any](s *Server, pattern string, answer func(*Objects, *http.Request, In) *Out) {
	s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var in In
		if body, _ := io.ReadAll(r.Body); len(body) > 0 && json.Unmarshal(body, &in) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		s.With(func(o *Objects) {
			if out := answer(o, r, in); out != nil {
				_ = json.NewEncoder(w).Encode(out)
			} else {
				w.WriteHeader(http.StatusNotFound)
			}
		})
	})
}

const (
	slicesPath = "/apis/resource.k8s.io/v1/resourceslices"
	claimsPath = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims"
)

func typeOf(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: "resource.k8s.io/v1", Kind: kind}
}

func (s *Server) addRoutes() {
	type none struct{}
	handle(s, "GET /version", func(o *Objects, _ *http.Request, _ none) *map[string]string {
		return &map[string]string{"gitVersion": o.Version}
	})
	handle(s, "PATCH /api/v1/nodes/"+NodeName+"/status", func(o *Objects, _ *http.Request, patch corev1.Node) *corev1.Node {
		o.Writes++
		for _, c := range patch.Status.Conditions {
			isReplaced := func(old corev1.NodeCondition) bool { return old.Type == c.Type }
			o.Conditions = append(slices.DeleteFunc(o.Conditions, isReplaced), c)
		}
		if o.LosesAnswers {
			return nil
		}
		return &patch
	})
	handle(s, "POST /api/v1/namespaces/default/events", func(o *Objects, _ *http.Request, e corev1.Event) *corev1.Event {
		o.Writes++
		o.Events = append(o.Events, e)
		return &e
	})
	handle(s, "GET "+claimsPath+"/{name}", func(o *Objects, r *http.Request, _ none) *resourceapi.ResourceClaim {
		claim, ok := o.Claims[r.PathValue("name")]
		if !ok {
			return nil
		}
		claim.TypeMeta = typeOf("ResourceClaim")
		return &claim
	})
	handle(s, "POST "+slicesPath, func(o *Objects, r *http.Request, slice resourceapi.ResourceSlice) *resourceapi.ResourceSlice {
		if o.SharingOff {
			slice.Spec.Devices[0].AllowMultipleAllocations = nil
		}
		if r.FormValue("dryRun") != "" {
			return &slice
		}
		o.Writes++
		slice.Name = fmt.Sprint(slice.GenerateName, o.revision)
		slice = o.change("ADDED", slice)
		if string(slice.OwnerReferences[0].UID) != o.NodeUID {
			o.change("DELETED", slice) // as the garbage collector does
		}
		return &slice
	})
	for method, kind := range map[string]string{"PUT ": "MODIFIED", "DELETE ": "DELETED"} {
		handle(s, method+slicesPath+"/{name}", func(o *Objects, r *http.Request, update resourceapi.ResourceSlice) *resourceapi.ResourceSlice {
			slice, ok := o.Slices[r.PathValue("name")]
			if !ok {
				return nil
			}
			if kind == "MODIFIED" {
				slice.Spec = update.Spec
			}
			o.Writes++
			return new(o.change(kind, slice))
		})
	}
	s.routes.HandleFunc("GET "+slicesPath, s.watchSlices)
}

// openWatch returns the HTTP status of a list or a watch of slices. A watch starts with
// the present slices and a bookmark, which is what client-go asks for in place of a list.
func (o *Objects) openWatch(r *http.Request, events chan string) int {
	switch {
	case o.DeniesWatch:
		return http.StatusForbidden
	case o.ThrottlesWatch:
		return http.StatusTooManyRequests
	case r.FormValue("sendInitialEvents") != "true":
		return http.StatusGone
	}
	o.watchers[events] = true
	for _, name := range slices.Sorted(maps.Keys(o.Slices)) {
		events <- sliceEvent("ADDED", o.Slices[name])
	}
	events <- sliceEvent("BOOKMARK", resourceapi.ResourceSlice{
		TypeMeta: typeOf("ResourceSlice"),
		ObjectMeta: metav1.ObjectMeta{
			ResourceVersion: strconv.Itoa(o.revision),
			Annotations:     map[string]string{metav1.InitialEventsAnnotationKey: "true"},
		},
	})
	return http.StatusOK
}

func (s *Server) watchSlices(w http.ResponseWriter, r *http.Request) {
	events := make(chan string, 10_000)
	var status int
	s.With(func(o *Objects) { status = o.openWatch(r, events) })
	if status != http.StatusOK {
		w.WriteHeader(status)
		return
	}
	defer s.With(func(o *Objects) { delete(o.watchers, events) })
	for {
		select {
		case <-r.Context().Done():
			return
		case event, open := <-events:
			if !open {
				return
			}
			fmt.Fprint(w, event)
			_ = http.NewResponseController(w).Flush()
		}
	}
}

// Devices returns the names of the devices in the slices of a DRA pool, in order.
func (s *Server) Devices(pool string) (names []string) {
	s.With(func(o *Objects) {
		for _, slice := range o.Slices {
			for _, d := range slice.Spec.Devices {
				if slice.Spec.Pool.Name == pool {
					names = append(names, d.Name)
				}
			}
		}
	})
	slices.Sort(names)
	return names
}

// Writes counts the writes so far.
func (s *Server) Writes() (n int) {
	s.With(func(o *Objects) { n = o.Writes })
	return n
}

// Allocate stores a claim, whose UID is its name, with one request for each device of a DRA pool.
func (s *Server) Allocate(claim, pool string, devices ...string) {
	c := resourceapi.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: claim, UID: types.UID(claim)}}
	c.Status.Allocation = &resourceapi.AllocationResult{}
	for i, device := range devices {
		result := resourceapi.DeviceRequestAllocationResult{
			Request: fmt.Sprint("nic", i),
			Driver:  "k8s-rdma-shared-dp",
			Pool:    pool,
			Device:  device,
		}
		c.Status.Allocation.Devices.Results = append(c.Status.Allocation.Devices.Results, result)
	}
	s.With(func(o *Objects) { o.Claims[claim] = c })
}

// Condition returns "status reason: message" of one of the Node's conditions.
func (s *Server) Condition(kind string) (text string) {
	s.With(func(o *Objects) {
		for _, c := range o.Conditions {
			if string(c.Type) == kind {
				text = fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
			}
		}
	})
	return text
}
