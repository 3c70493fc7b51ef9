package cluster

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// Steps returns the first shell block after a heading in a page of the manual.
func Steps(page, heading string) (string, error) {
	text, err := os.ReadFile(page)
	if err != nil {
		return "", err
	}
	_, section, _ := strings.Cut(string(text), "# "+heading+"\n")
	block := shellBlock.FindStringSubmatch(section)
	if block == nil {
		return "", fmt.Errorf("%s has no steps under %q", page, heading)
	}
	return block[1], nil
}
