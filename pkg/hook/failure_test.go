package hook

import (
	"errors"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

// The manual lists these codes.
func TestEachCauseHasItsExitCode(t *testing.T) {
	var codes []int
	for _, cause := range grant.HookCauses() {
		codes = append(codes, ExitCode(&failure{cause: cause}))
	}
	expect(t, "the codes", codes, []int{10, 11, 12, 13, 14, 15, 19, 20, 16, 21, 17, 17, 18, 18})
	expect(t, "the code of any other error", ExitCode(errors.New("other")), 18)
}

func TestAFailureKeepsTheTasksThatItNames(t *testing.T) {
	expect(t, "with names", failureOf(&failure{names: []string{"own"}}, "other").names, []string{"own"})
	expect(t, "without names", failureOf(errors.New("other"), "other").names, []string{"other"})
}
