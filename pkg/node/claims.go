package node

import (
	"context"
	"encoding/json"
	"net/http"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Users are the pods of a ResourceClaim.
type Users struct {
	// UIDs is keyed by the pod's name.
	UIDs map[string]string
	// Fixed tells that the claim was made for its one pod, so that no other can join.
	Fixed bool
}

// UsersOf reads a claim.
func (c *Client) UsersOf(ctx context.Context, namespace, name string) (Users, error) {
	data, err := c.send(ctx, http.MethodGet, path.Join("/apis/resource.k8s.io/v1/namespaces", namespace, "resourceclaims", name), nil)
	if err != nil {
		return Users{}, err
	}
	var claim struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   struct {
			ReservedFor []metav1.OwnerReference `json:"reservedFor"` // which has the same name and UID
		} `json:"status"`
	}
	err = json.Unmarshal(data, &claim)
	users, owner := Users{UIDs: map[string]string{}}, metav1.GetControllerOf(&claim.Metadata)
	for _, pod := range claim.Status.ReservedFor {
		users.UIDs[pod.Name] = string(pod.UID)
		users.Fixed = users.Fixed || owner != nil && owner.UID == pod.UID
	}
	return users, err
}
