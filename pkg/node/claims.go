package node

import (
	"context"
	"encoding/json"
	"net/http"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
)

// UsersOf reads which pods use a ResourceClaim.
func (c *Client) UsersOf(ctx context.Context, namespace, name string) (holders.Users, error) {
	claimPath := path.Join("/apis/resource.k8s.io/v1/namespaces", namespace, "resourceclaims", name)
	data, err := c.send(ctx, http.MethodGet, claimPath, nil)
	if err != nil {
		return holders.Users{}, err
	}
	var claim struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   struct {
			ReservedFor []metav1.OwnerReference `json:"reservedFor"` // the real type has the same fields for the name and the UID
		} `json:"status"`
	}
	if err := json.Unmarshal(data, &claim); err != nil {
		return holders.Users{}, err
	}
	users := holders.Users{UIDs: map[string]string{}}
	owner := metav1.GetControllerOf(&claim.Metadata)
	for _, pod := range claim.Status.ReservedFor {
		users.UIDs[pod.Name] = string(pod.UID)
		if owner != nil && owner.UID == pod.UID {
			users.Fixed = true
		}
	}
	return users, nil
}
