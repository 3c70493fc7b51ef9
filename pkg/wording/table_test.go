package wording

import "testing"

func TestATableIsAlignedAndSafe(t *testing.T) {
	got := Table([][]string{{"NODE", "PORTS"}, {"gpu\t-1", Count(1, "port")}, {"a", Count(2, "port")}})
	if want := "NODE    PORTS\ngpu\ufffd-1  1 port\na       2 ports\n"; got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
