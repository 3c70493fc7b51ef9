package cluster

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// Steps returns the first shell block between a heading and the next, in a page of the manual.
func Steps(page, heading string) (string, error) {
	text, err := os.ReadFile(page)
	if err != nil {
		return "", err
	}
	_, section, _ := strings.Cut(string(text), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n#")
	block := shellBlock.FindStringSubmatch(section)
	if block == nil {
		return "", fmt.Errorf("%s has no steps under %q", page, heading)
	}
	return block[1], nil
}
