package config

import "testing"

func TestAnUnknownKeyGetsTheBestGuess(t *testing.T) {
	for _, c := range []struct {
		addition
		advice string
	}{
		{addition: addition{pool: `"vendor": "15b3"`}, advice: `"vendors", which belongs inside`},
		{addition: addition{pool: `"my_memlock_size": "1Gi"`}, advice: `did you mean "memlock"?`},
		{addition: addition{top: `"mySetLinksUpFlag": true`}, advice: `did you mean "setLinksUp"?`},
		{addition: addition{top: `"memlok": "1Gi"`}, advice: `"memlock", which belongs in an entry`},
	} {
		expectFault(t, c.config(), c.advice)
	}
}
