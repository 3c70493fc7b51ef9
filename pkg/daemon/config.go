package daemon

import (
	"bytes"
	"errors"
	"log/slog"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

// A configFile holds the last good config.
type configFile struct {
	source config.Source
	log    *slog.Logger

	current *config.Config
	// problems are those of the current config.
	problems []config.Problem
	// clean tells that the file as it is now is in use, with no fault.
	clean bool

	// The result of the last read, good or bad, so that each is dealt with once.
	data    []byte
	failure string
}

// load serves what it can: at start there is nothing better to keep.
func (c *configFile) load() error {
	name, data, err := c.source.Read()
	if err != nil {
		return err
	}
	if name == config.Embedded {
		c.log.Info("there is no config file, so using the embedded default", "path", c.source.Path)
	}
	parsed, problems := config.Parse(name, data)
	c.report(problems, "skipping a faulty part of the config")
	if parsed == nil {
		return errors.New("the config cannot be used: mend the faults above")
	}
	c.data = data
	c.adopt(name, parsed, problems)
	return nil
}

// reload reports whether the file differs from the last read.
func (c *configFile) reload() bool {
	name, data, err := c.source.Read()
	if err != nil {
		changed := err.Error() != c.failure
		if changed {
			c.log.Error("keeping the last good config", "cause", err)
		}
		c.failure, c.clean = err.Error(), false
		return changed
	}
	if c.failure == "" && bytes.Equal(data, c.data) {
		return false
	}
	c.data, c.failure = data, ""

	parsed, problems := config.Parse(name, data)
	news := newProblems(c.problems, problems)
	if parsed == nil {
		news = problems
	}
	c.report(news, "keeping the last good config")
	if parsed == nil || slices.ContainsFunc(news, isFault) {
		c.clean = false
		return true
	}
	c.adopt(name, parsed, problems)
	c.log.Info("reloaded the config", "path", name)
	return true
}

func (c *configFile) adopt(name string, parsed *config.Config, problems []config.Problem) {
	c.current, c.problems, c.clean = parsed, problems, !slices.ContainsFunc(problems, isFault)
	if len(parsed.Pools) == 0 {
		c.log.Info("the config has no pool, so idling until it changes")
	}
	if name != config.Embedded {
		c.source.Optional = false // a file that goes missing must not bring the default back
	}
}

func (c *configFile) report(problems []config.Problem, consequence string) {
	for _, p := range problems {
		if p.Fault {
			c.log.Error(consequence, "cause", p.String())
		} else {
			c.log.Warn("check the config", "cause", p.String())
		}
	}
}

// newProblems goes by messages and their number, since an edit moves what was there.
func newProblems(old, now []config.Problem) []config.Problem {
	known := map[string]int{}
	for _, p := range old {
		known[p.Message]++
	}
	var news []config.Problem
	for _, p := range now {
		if known[p.Message]--; known[p.Message] < 0 {
			news = append(news, p)
		}
	}
	return news
}

func isFault(p config.Problem) bool { return p.Fault }
