package dra

import (
	"fmt"
	"strings"
	"testing"

	resourceapi "k8s.io/api/resource/v1"
	"sigs.k8s.io/yaml"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// entry returns the pool rdma/NAME.
func entry(name string, perDevice bool, apis ...config.API) config.Pool {
	return config.Pool{Prefix: "rdma", Name: name, PerDevice: perDevice, APIs: apis}
}

func TestClassesSayWhyThereIsNone(t *testing.T) {
	for name, c := range map[string]struct {
		pool    config.Pool
		gpus    int
		wantErr string
	}{
		"no pool for DRA":    {pool: entry("ib", true, config.DevicePlugin), wantErr: "no pool is for DRA"},
		"no single adapters": {pool: entry("ib", false, config.DRA), gpus: 1, wantErr: "perDevice"},
		"too many GPUs":      {pool: entry("ib", true, config.DRA), gpus: 5, wantErr: "stall the scheduler"},
		"a negative number":  {pool: entry("ib", true, config.DRA), gpus: -1, wantErr: "--gpus is -1"},
	} {
		_, err := Classes(&config.Config{Pools: []config.Pool{c.pool}}, c.gpus, "gpu")
		if !strings.Contains(fmt.Sprint(err), c.wantErr) {
			t.Errorf("%s: got %v, want %q", name, err, c.wantErr)
		}
	}
}

func TestEachResourceForDRAGetsOneClassAndItsTemplates(t *testing.T) {
	// An object is a DeviceClass, or a ResourceClaimTemplate.
	type object struct {
		Name, ExtendedResource string
		Requests               []string
		Constraints            int
	}
	onlyDRA, class := entry("ib", true, config.DRA), object{Name: "rdma-ib", ExtendedResource: "rdma/ib"}
	for name, c := range map[string]struct {
		pools []config.Pool
		gpus  int
		want  []object
	}{
		"a pool only for DRA": {pools: []config.Pool{onlyDRA}, want: []object{class}},
		"a pool for both APIs, beside others": {
			pools: []config.Pool{
				onlyDRA,
				entry("both", false, config.DevicePlugin, config.DRA),
				entry("old", true, config.DevicePlugin),
			},
			want: []object{class, {Name: "rdma-both"}},
		},
		"two entries of one resource": {pools: []config.Pool{onlyDRA, onlyDRA}, want: []object{class}},
		"one GPU": {
			pools: []config.Pool{onlyDRA}, gpus: 1,
			want: []object{
				class,
				{Name: "rdma-ib-1gpu", Requests: []string{"gpu0", "nic0"}, Constraints: 1},
				{Name: "rdma-ib-1gpu-numa", Requests: []string{"gpu0", "nic0"}, Constraints: 1},
			},
		},
		"two GPUs, which need different adapters": {
			pools: []config.Pool{onlyDRA}, gpus: 2,
			want: []object{
				class,
				{Name: "rdma-ib-2gpu", Requests: []string{"gpu0", "gpu1", "nic0", "nic1"}, Constraints: 3},
				{Name: "rdma-ib-2gpu-numa", Requests: []string{"gpu0", "gpu1", "nic0", "nic1"}, Constraints: 3},
			},
		},
		"a whole node, beside a pool without single adapters": {
			pools: []config.Pool{onlyDRA, entry("all", false, config.DRA)}, gpus: 8,
			want: []object{
				class,
				{Name: "rdma-ib-8gpu", Requests: []string{"gpus", "nics"}},
				{Name: "rdma-all", ExtendedResource: "rdma/all"},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			text, err := Classes(&config.Config{Pools: c.pools}, c.gpus, "gpu")
			rig.Must(t, err)
			var got []object
			for document := range strings.SplitSeq(text, "---\n") {
				var parsed struct {
					Metadata struct{ Name string }
					Spec     struct {
						ExtendedResourceName string
						Spec                 resourceapi.ResourceClaimSpec
					}
				}
				rig.Must(t, yaml.Unmarshal([]byte(document), &parsed))
				claim := parsed.Spec.Spec.Devices
				o := object{
					Name:             parsed.Metadata.Name,
					ExtendedResource: parsed.Spec.ExtendedResourceName,
					Constraints:      len(claim.Constraints),
				}
				for _, request := range claim.Requests {
					o.Requests = append(o.Requests, request.Name)
				}
				got = append(got, o)
			}
			expectEqual(t, got, c.want)
		})
	}
}
