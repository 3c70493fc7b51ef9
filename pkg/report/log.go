package report

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// Entries describes the whole state for a journal, which logs only what has changed. The entries are first
// about the inputs, then about devices, and then about each pool. prev is the previous snapshot, or nil.
func (s State) Entries(prev *pool.Snapshot) []journal.Entry {
	entries := slices.Concat(ConfigEntries(s.Config), s.failureEntries())
	if problem := s.Snapshot.Problem; problem.Exists() {
		entries = append(entries, journal.Entry{
			Subject: "the unused API",
			Level:   levelOf(problem.Cause),
			Message: problem.Message(),
		})
	}
	entries = append(entries, hostEntries(s.Snapshot.Host)...)
	for _, p := range s.Snapshot.Pools {
		entries = append(entries, portEntries(p)...)
		entries = append(entries, deviceEntries(p)...)
		entries = append(entries, warningEntries(p)...)
	}
	for _, p := range s.Snapshot.Pools {
		if !p.Retired() {
			entries = append(entries, poolEntry(prev.Pool(p.Config.Resource()), p, s.Snapshot.Host))
		}
	}
	for _, absent := range s.Snapshot.Absent {
		entries = append(entries, journal.Entry{
			Subject: "pool " + absent.Subject,
			Level:   levelOf(absent.Cause),
			Message: "pool is not offered",
			Attrs:   []slog.Attr{slog.String("resource", absent.Subject), slog.String("cause", absent.Message())},
		})
	}
	return entries
}

func (s State) failureEntries() []journal.Entry {
	var entries []journal.Entry
	add := func(err error, level slog.Level, subject, consequence string) {
		if err != nil {
			entries = append(entries, journal.Failure(level, subject, consequence, err))
		}
	}
	add(s.ScanError, slog.LevelError, "the scan",
		"cannot scan the host, so the plugin keeps the adapters of the last scan")
	add(s.CheckpointError, slog.LevelError, "kubelet's checkpoint",
		"cannot tell which slots pods hold now, so using the last answer")
	add(s.CDIError, slog.LevelError, "the CDI folder",
		"cannot bring the CDI folder up to date; will keep trying")
	add(s.SaveError, slog.LevelWarn, "the saved state",
		"cannot save the state, so the plugin would forget lost adapters at a restart: check that the folder is writable, and has free space")
	return entries
}

func levelOf(cause pool.Cause) slog.Level {
	meaning := cause.Meaning()
	switch {
	case cause == "", meaning.Normal, meaning.Transient:
		return slog.LevelInfo
	case meaning.Blocks:
		return slog.LevelError
	}
	return slog.LevelWarn
}

func attrs(key, value string) []slog.Attr { return []slog.Attr{slog.String(key, value)} }

func hostEntries(host rdma.Host) []journal.Entry {
	var entries []journal.Entry
	if host.Exclusive {
		entries = append(entries, journal.Entry{
			Subject: "the namespace mode",
			Level:   slog.LevelError,
			Message: "offering nothing",
			Attrs:   attrs("cause", pool.ExclusiveMode.Message()),
		})
	}
	for _, d := range host.Devices {
		if d.Unanswered {
			entries = append(entries, journal.Entry{
				Subject: "the firmware of " + d.Name,
				Level:   slog.LevelWarn,
				Message: d.Name + " does not answer, and counts as down: its firmware may be stuck: see dmesg",
				Ended:   d.Name + " answers again",
			})
		}
	}
	return entries
}

func portEntries(p *pool.Pool) []journal.Entry {
	var entries []journal.Entry
	for _, m := range p.Members {
		for _, port := range m.Ports {
			if port.State == rdma.NoAnswer {
				continue // the device has an entry for that
			}
			e := journal.Entry{
				Subject: fmt.Sprintf("%s port %d", m.Device.Name, port.Number),
				Fact:    string(port.State),
				Message: m.Device.Name + " " + port.String(),
				Usual:   port.State == rdma.Active || m.MayBeRepresentor(port),
			}
			if port.State != rdma.Active {
				e.Level = slog.LevelWarn
			}
			entries = append(entries, e)
		}
	}
	return entries
}

func deviceEntries(p *pool.Pool) []journal.Entry {
	resource := p.Config.Resource()
	var entries []journal.Entry
	for _, problem := range p.DeviceProblems {
		isWorthALine := isBlamed(problem.Problem) || problem.IsLoss() || problem.Cause == pool.Unnamed
		if isWorthALine && !problem.Cause.Meaning().Repeats {
			subject := fmt.Sprintf("the state of %s (%s)", problem.Subject, problem.Cause)
			entries = append(entries, journal.Entry{Subject: subject, Level: slog.LevelWarn, Message: problem.Message()})
		}
	}
	for _, v := range p.Verdicts {
		switch {
		case v.Uplink || v.Problem.Cause == pool.AwaitingRoute:
			entries = append(entries, journal.Entry{
				Subject: "the uplink " + v.Device + " of " + resource,
				Fact:    v.Reason,
				Message: v.Device + " is " + v.Reason,
				Attrs:   attrs("resource", resource),
			})
		case slices.Contains([]pool.Cause{pool.Withheld, pool.Down, pool.HookFailed}, v.Problem.Cause):
			entries = append(entries, journal.Entry{
				Subject: "the state " + v.Reason, // so all devices that lack the same module get one line
				Fact:    v.Reason,
				Level:   slog.LevelWarn,
				Message: "a device is " + v.Reason,
				Attrs:   attrs("first", v.Device),
			})
		}
	}
	return entries
}

func warningEntries(p *pool.Pool) []journal.Entry {
	resource := p.Config.Resource()
	var entries []journal.Entry
	for _, warning := range p.Warnings {
		entries = append(entries, journal.Entry{
			Subject: "the warning " + resource + ": " + warning,
			Level:   slog.LevelWarn,
			Message: warning,
			Attrs:   attrs("resource", resource),
		})
	}
	return entries
}
