package faults

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// recordOf decodes an answer of Allocate.
func recordOf(resource string, response *v1beta1.ContainerAllocateResponse) grant.Record {
	answer := grant.Answer{Env: response.GetEnvs(), Annotations: response.GetAnnotations()}
	for _, d := range response.GetDevices() {
		answer.Files = append(answer.Files, d.GetHostPath())
	}
	for _, d := range response.GetCdiDevices() {
		answer.CDINames = append(answer.CDINames, d.GetName())
	}
	return answer.Record(resource)
}

// cardsIn returns the numbers of the cards that were granted.
func cardsIn(r grant.Record) []int {
	var numbers []int
	for _, a := range r.Adapters {
		numbers = append(numbers, cardAt(a.Key))
	}
	return numbers
}

var adapterName = regexp.MustCompile(`mlx5_\d+`)

// namesIn returns the names of the adapters that a text mentions.
func namesIn(text string) []string { return adapterName.FindAllString(text, -1) }

// devicesVariable returns the name of the variable that lists the adapters of a grant.
func devicesVariable(resource string) string { return config.GrantPrefix + config.EnvSuffix(resource) }

// keepAllocating checks answers of Allocate while the faults are under way.
func (w *world) keepAllocating(done <-chan struct{}) {
	for turn := 0; ; turn++ {
		select {
		case <-done:
			return
		case <-time.After(2 * time.Millisecond):
		}
		resource := resources[turn%len(resources)]
		ids := w.Kubelet.State(resource).Healthy()
		if len(ids) == 0 {
			continue
		}
		response, err := w.Kubelet.Allocate(resource, ids[turn/len(resources)%len(ids)])
		if err != nil {
			continue // a fault came between the list and the call
		}
		w.allocations.Add(1)
		if err := checkGrant(recordOf(resource, response)); err != nil {
			w.t.Errorf("%s: %v: %v", resource, err, response)
			return
		}
	}
}

// checkGrant checks what is true at any time: a grant has only cards of its pool, and only their names and files.
func checkGrant(r grant.Record) error {
	names := namesIn(r.Env[devicesVariable(r.Resource)])
	if len(names) == 0 {
		return errors.New("no device was given")
	}
	for _, number := range cardsIn(r) {
		if !slices.Contains(cardsOf(r.Resource), number) {
			return fmt.Errorf("card %d is outside the pool", number)
		}
	}
	for _, name := range names {
		if !slices.Contains(possibleNames(cardsIn(r)...), name) {
			return fmt.Errorf("%s is not one of the granted cards", name)
		}
	}
	for _, file := range r.Files {
		if !isShared(file) && !slices.Contains(names, nameBehind(file)) {
			return fmt.Errorf("%s belongs to %s", file, nameBehind(file))
		}
	}
	return nil
}

// checkNewGrants checks that a pod which is admitted now could start, with today's names and today's memlock.
func (w *world) checkNewGrants(truth *pool.Snapshot) error {
	for _, p := range truth.Pools {
		ids := healthyIDs(p)
		if len(ids) == 0 {
			continue
		}
		if err := w.checkNewGrant(p, ids[0]); err != nil {
			return fmt.Errorf("a new grant of %s: %w", p.Config.Resource(), err)
		}
	}
	return nil
}

func (w *world) checkNewGrant(p *pool.Pool, id string) error {
	response, err := w.Kubelet.Allocate(p.Config.Resource(), id)
	if err != nil {
		return err
	}
	r := recordOf(p.Config.Resource(), response)
	if reason := w.reasonToRefuse(r, p); reason != "" {
		return errors.New(reason)
	}
	for _, a := range r.Adapters {
		if today := w.cards[cardAt(a.Key)].Name; a.Name != today {
			return fmt.Errorf("it calls %s %s", today, a.Name)
		}
	}
	var memlock uint64
	for _, hook := range r.Hooks() {
		memlock = max(memlock, hook.Memlock)
	}
	if memlock != p.Config.Memlock {
		return fmt.Errorf("its memlock is %d, want %d", memlock, p.Config.Memlock)
	}
	return w.checkNames(r.CDINames(), p)
}
