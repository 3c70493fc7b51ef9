package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestREADMEShowsTheRealOutput(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	times := regexp.MustCompile(`\d+ ms`)
	if !strings.Contains(times.ReplaceAllString(string(readme), ""), times.ReplaceAllString(out.String(), "")) {
		t.Errorf("apart from its times, the README should show:\n%s", &out)
	}
}
