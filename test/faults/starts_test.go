package faults

import (
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// checkStarts starts the container of each pod whose pool is in the config. kubelet has nobody to ask about the others.
func (w *world) checkStarts(truth *pool.Snapshot) error {
	for _, held := range w.pods {
		p := truth.Pool(held.grant.Resource)
		if p == nil {
			continue
		}
		reason := w.reasonToRefuse(held.grant, p)
		err := w.Kubelet.StartContainer(held.name)
		if reason == "" && err != nil {
			return fmt.Errorf("%s should start with %+v: %w", held.name, held.grant, err)
		}
		if reason != "" && status.Code(err) != codes.FailedPrecondition {
			return fmt.Errorf("%s should be refused, since %s, but the answer is %v", held.name, reason, status.Code(err))
		}
	}
	return nil
}

func (w *world) countStarts(truth *pool.Snapshot) {
	for _, held := range w.pods {
		switch p := truth.Pool(held.grant.Resource); {
		case p == nil:
		case w.reasonToRefuse(held.grant, p) == "":
			w.checked.starts++
		default:
			w.checked.refusals++
		}
	}
}

// reasonToRefuse tells why a container must not start with a grant, or returns "".
// It goes by what the test has done to the cards, and takes only the members from the pool.
func (w *world) reasonToRefuse(r grant.Record, p *pool.Pool) string {
	granted := cardsIn(r)
	// given are the cards that the container would get now.
	var given []int
	for _, file := range r.Files {
		if isShared(file) {
			continue
		}
		owner := w.ownerOf(file)
		if owner == nil {
			return file + " is gone"
		}
		if !slices.Contains(granted, owner.number) {
			return fmt.Sprintf("%s belongs to card %d", file, owner.number)
		}
		given = append(given, owner.number)
	}
	for _, name := range r.DeviceNames {
		behind := cardsBehind(name, p)
		if len(behind) == 0 {
			return "no card is behind " + name
		}
		given = append(given, behind...)
	}

	// The CDI name of a whole pool also gives the cards that have joined since.
	// The lists need not name those, unless the container would get no other.
	needed := slices.DeleteFunc(slices.Clone(given), func(number int) bool { return !slices.Contains(granted, number) })
	if len(needed) == 0 {
		needed = given
	}
	return w.staleList(r.Env, needed)
}

// staleList describes a list that lacks today's name of one of these cards, or returns "".
func (w *world) staleList(env map[string]string, numbers []int) string {
	for _, variable := range []string{presetList, envList} {
		list, isSet := env[variable]
		for _, number := range numbers {
			if name := w.cards[number].Name; isSet && !slices.Contains(namesIn(list), name) {
				return fmt.Sprintf("%s=%s lacks %s", variable, list, name)
			}
		}
	}
	return ""
}
