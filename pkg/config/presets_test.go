package config

import (
	"slices"
	"testing"
)

var presetMistakes = []mistake{
	{
		file:    onePool(`"envPresets": ["mpi"]`),
		at:      "2:16",
		message: `pool "ib": envPresets is "mpi": write mooncake or nccl or nixl or nvshmem or rccl or ucx`,
	},
}

func TestAnUnknownPresetGetsItsPlaceAndItsFix(t *testing.T) { expectMistakes(t, presetMistakes) }

func TestOtherNamesLeadToEachPresetOnce(t *testing.T) {
	got := poolWith(t, `"envPresets": ["rccl", "NIXL", "nccl"]`).EnvPresets
	if !slices.Equal(got, []string{"nccl", "ucx"}) {
		t.Error("got", got)
	}
}
