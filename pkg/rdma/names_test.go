package rdma

import (
	"cmp"
	"testing"
)

func TestNumbersInNamesCount(t *testing.T) {
	ordered := []string{"", "2", "10", "irdma0", "mlx5_1", "mlx5_1a", "mlx5_2", "mlx5_10", "mlx5_bond_0"}
	for i, a := range ordered {
		for j, b := range ordered {
			if got, want := CompareNames(a, b), cmp.Compare(i, j); got != want {
				t.Errorf("CompareNames(%q, %q) = %d, want %d", a, b, got, want)
			}
		}
	}
}
