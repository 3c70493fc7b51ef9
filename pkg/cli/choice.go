package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"
)

// A choice is a flag that takes one of a few words, in upper or lower case.
type choice struct {
	name  string
	words []string
	// given is the text on the command line or in the variable.
	given string
}

// define returns the flag that sets this choice. The first word is the default.
// The flag accepts any text: only a command that uses the choice calls check.
func (c *choice) define(name, usage string, words ...string) cli.Flag {
	c.name = name
	c.words = words
	return &cli.StringFlag{
		Name:        name,
		Usage:       usage + ": `" + strings.Join(words, "|") + "`",
		Value:       words[0],
		Destination: &c.given,
	}
}

// value returns the chosen word, in lower case.
func (c *choice) value() string { return strings.ToLower(c.given) }

// check returns an error unless the value is one of the words.
func (c *choice) check() error {
	if !slices.Contains(c.words, c.value()) {
		return fmt.Errorf("--%s is %q: write %s", c.name, c.value(), strings.Join(c.words, " or "))
	}
	return nil
}
