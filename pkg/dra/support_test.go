package dra_test

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
)

func TestClusterWithoutSharingGetsNothing(t *testing.T) {
	for reason, spoil := range map[string]func(*apiserver.Objects){
		"this cluster is v1.34.3": func(o *apiserver.Objects) { o.Version = "v1.34.3" },
		"this cluster is unknown": func(o *apiserver.Objects) { o.Version = "unknown" },
		"has that gate off":       func(o *apiserver.Objects) { o.Version, o.SharingOff = "v1.35.0-eks.1", true },
	} {
		t.Run(reason, func(t *testing.T) {
			r := newNode(t, 1, "")
			r.API.With(spoil)
			r.Start()
			r.AwaitReadiness("")
			configure(r, `"apis": "dra"`)
			r.AwaitReadiness(reason)
			if r.API.Writes() > 0 || r.Log.Count("publishing no ResourceSlice") != 1 {
				t.Errorf("it made %d writes", r.API.Writes())
			}
		})
	}
}
