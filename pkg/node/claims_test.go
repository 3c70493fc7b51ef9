package node

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
)

func TestUsersOfAClaim(t *testing.T) {
	const reserved = `"status": {"reservedFor": [{"name": "job", "uid": "1"}]}`
	job := map[string]string{"job": "1"}
	for name, c := range map[string]struct {
		claim   string
		want    holders.Users
		isError bool
	}{
		"one that pods can share": {claim: `{` + reserved + `}`, want: holders.Users{UIDs: job}},
		"one that was made for its pod": {
			claim: `{"metadata": {"ownerReferences": [{"uid": "1", "controller": true}]}, ` + reserved + `}`,
			want:  holders.Users{UIDs: job, Fixed: true},
		},
		"one that something else owns": {
			claim: `{"metadata": {"ownerReferences": [{"uid": "2", "controller": true}]}, ` + reserved + `}`,
			want:  holders.Users{UIDs: job},
		},
		"an answer that is no claim": {claim: `[]`, isError: true},
		"no such claim":              {isError: true},
	} {
		t.Run(name, func(t *testing.T) {
			api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if c.claim == "" || r.URL.Path != "/apis/resource.k8s.io/v1/namespaces/jobs/resourceclaims/nics" {
					w.WriteHeader(http.StatusNotFound)
				}
				_, _ = io.WriteString(w, c.claim)
			}))
			defer api.Close()
			client := &Client{config: &rest.Config{Host: api.URL}, http: api.Client()}
			got, err := client.UsersOf(t.Context(), "jobs", "nics")
			if diff := cmp.Diff(c.want, got); diff != "" || (err != nil) != c.isError {
				t.Error(diff, err)
			}
		})
	}
}
