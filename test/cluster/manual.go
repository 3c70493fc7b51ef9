package cluster

// This file reads the commands of the manual, and the output that the manual promises.

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

// examplePattern matches a shell block, and the text block that may follow it.
var examplePattern = regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?")

// An Example is a shell block of the manual.
type Example struct {
	// Heading is the last heading before the block.
	Heading string
	Script  string
	// Output is the text block right after the script. It is empty if the page shows none.
	Output string
}

// Examples returns all examples of a page, in order.
func Examples(page string) ([]Example, error) {
	text, err := os.ReadFile(page)
	if err != nil {
		return nil, err
	}
	var examples []Example
	for _, section := range regexp.MustCompile(`(?m)^#+ `).Split(string(text), -1) {
		heading, _, _ := strings.Cut(section, "\n")
		for _, match := range examplePattern.FindAllStringSubmatch(section, -1) {
			examples = append(examples, Example{Heading: heading, Script: match[1], Output: match[2]})
		}
	}
	if blocks := strings.Count(string(text), "```sh\n"); blocks != len(examples) {
		return nil, fmt.Errorf("%s has %d shell blocks, but only %d were read: no line in a block may start with #", page, blocks, len(examples))
	}
	return examples, nil
}

// Steps returns the first shell block between a heading and the next, in a page of the manual.
func Steps(page, heading string) (string, error) {
	examples, err := Examples(page)
	if err != nil {
		return "", err
	}
	for _, e := range examples {
		if e.Heading == heading {
			return e.Script, nil
		}
	}
	return "", fmt.Errorf("%s has no steps under %q", page, heading)
}

var placeholder = regexp.MustCompile(`<[a-z ]+>`)

// Matches reports whether a real output is the one that the example shows. Empty lines and the width of
// columns do not count. In the example, <text> stands for any text within a line, and the line "..." for any lines.
func (e Example) Matches(output string) bool {
	pattern := regexp.QuoteMeta(squeeze(e.Output))
	pattern = placeholder.ReplaceAllString(pattern, ".+")
	pattern = strings.ReplaceAll(pattern, regexp.QuoteMeta("...\n"), `(?:.*\n)*`)
	return regexp.MustCompile(`\A` + pattern + `\z`).MatchString(squeeze(output))
}

// squeeze drops the empty lines, and leaves one space between words.
func squeeze(text string) string {
	var squeezed strings.Builder
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			squeezed.WriteString(strings.Join(words, " ") + "\n")
		}
	}
	return squeezed.String()
}
