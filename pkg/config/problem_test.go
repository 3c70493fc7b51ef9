package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestAFloodOfProblemsIsCut(t *testing.T) {
	_, problems := parse(onePool(strings.Repeat(`"x": 1,`, 500)))
	if len(problems) != maxListed+1 {
		t.Fatalf("got %d problems", len(problems))
	}
	if last := problems[maxListed].Message; last != "there are more problems: fix these 100 to see the others" {
		t.Errorf("the last one is %q", last)
	}
}

func TestAFloodOfWarningsHidesNoFault(t *testing.T) {
	_, problems := parse(onePool(strings.Repeat(`"owner": 1,`, 500) + `"exlude": {}`))
	if last := problems[len(problems)-1]; !last.Fault {
		t.Error("the last problem is", last)
	}
}

func TestProblemsComeInTheOrderOfTheFile(t *testing.T) {
	_, problems := parse(onePool(`"memlock": 1, "numaHints": 1,` + "\n" + `"exclude": 1`))
	var positions []string
	for _, p := range problems {
		positions = append(positions, fmt.Sprint(p.Line, ":", p.Column))
	}
	if !slices.Equal(positions, []string{"2:12", "2:28", "3:12"}) {
		t.Error("got", problems)
	}
}
