package report

import (
	"fmt"
	"log/slog"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
)

// ConfigEntries describes the config in force, and why the file is not in force.
func ConfigEntries(status config.Status) []journal.Entry {
	inForce := status.InForce
	consequence := "keeping the last good config"
	if inForce.Config == nil {
		consequence = "the config cannot be used"
	}
	var entries []journal.Entry
	for _, refusal := range status.Refusals {
		entries = append(entries, journal.Entry{
			Subject: "the refusal " + refusal,
			Level:   slog.LevelError,
			Message: consequence,
			Attrs:   attrs("cause", refusal),
		})
	}
	if inForce.Config == nil {
		return entries
	}

	for _, p := range inForce.Problems {
		entries = append(entries, configProblemEntry(p))
	}
	if inForce.Name == config.Embedded {
		entries = append(entries, journal.Entry{
			Subject: "the default config",
			Message: "there is no config file, so using the built-in default config",
		})
	}
	if len(inForce.Config.Pools) == 0 {
		entries = append(entries, journal.Entry{
			Subject: "the empty config",
			Message: "the config has no pool, so idling until it changes",
		})
	}
	isAccepted := len(status.Refusals) == 0
	reload := journal.Entry{
		Subject: "the config",
		Fact:    fmt.Sprint(inForce.Hash(), isAccepted),
		Attrs:   attrs("hash", inForce.Hash()),
		Usual:   true,
	}
	if isAccepted { // a refusal has its own line
		reload.Message = "reloaded the config"
	}
	return append(entries, reload)
}

func configProblemEntry(p config.Problem) journal.Entry {
	e := journal.Entry{
		Subject: "the problem " + p.Message,
		Fact:    p.Message, // has no line number, so a problem that only moves is not logged again
		Level:   slog.LevelWarn,
		Message: "check the config",
		Attrs:   attrs("cause", p.String()),
	}
	if p.Fault {
		e.Level, e.Message = slog.LevelError, "skipping a faulty part of the config"
	}
	return e
}
