package report

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// Entries returns all that is true now, for a journal, which logs what has changed. The entries
// are first about the inputs, then about devices, and then about each pool. prev may be nil.
func (s State) Entries(prev *pool.Snapshot) []journal.Entry {
	entries := slices.Concat(ConfigEntries(s.Config), s.failureEntries())
	if problem := s.Snapshot.Problem; problem.Exists() {
		entries = append(entries, journal.Entry{Subject: "the unused API", Level: levelOf(problem.Cause), Message: problem.Message()})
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
	add(s.ScanError, slog.LevelError, "the scan", "cannot scan the host, so any devices stay as they were last seen")
	add(s.CheckpointError, slog.LevelError, "kubelet's checkpoint", "cannot tell which slots pods hold now, so using the last answer")
	add(s.CDIError, slog.LevelError, "the CDI folder", "cannot bring the CDI folder up to date; will keep trying")
	add(s.SaveError, slog.LevelWarn, "the saved state",
		"cannot save the state, so a restart would forget lost devices: is the folder writable, with room?")
	return entries
}

func levelOf(cause pool.Cause) slog.Level {
	meaning := cause.Meaning()
	switch {
	case cause == "" || meaning.Normal || meaning.Transient:
		return slog.LevelInfo
	case meaning.Blocks:
		return slog.LevelError
	}
	return slog.LevelWarn
}

func attrs(key, value string) []slog.Attr { return []slog.Attr{slog.String(key, value)} }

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
			Subject: "the refusal " + refusal, Level: slog.LevelError, Message: consequence, Attrs: attrs("cause", refusal),
		})
	}
	if inForce.Config == nil {
		return entries
	}

	for _, p := range inForce.Problems {
		entries = append(entries, configProblemEntry(p))
	}
	if inForce.Name == config.Embedded {
		entries = append(entries, journal.Entry{Subject: "the default config", Message: "there is no config file, so using the embedded default"})
	}
	if len(inForce.Config.Pools) == 0 {
		entries = append(entries, journal.Entry{Subject: "the empty config", Message: "the config has no pool, so idling until it changes"})
	}
	isAccepted := len(status.Refusals) == 0
	reload := journal.Entry{Subject: "the config", Fact: fmt.Sprint(inForce.Hash(), isAccepted), Attrs: attrs("hash", inForce.Hash()), Usual: true}
	if isAccepted { // a refusal has its own line
		reload.Message = "reloaded the config"
	}
	return append(entries, reload)
}

func configProblemEntry(p config.Problem) journal.Entry {
	e := journal.Entry{
		Subject: "the problem " + p.Message,
		Fact:    p.Message, // without its line, so that an edit which only moves the problem is no news
		Level:   slog.LevelWarn,
		Message: "check the config",
		Attrs:   attrs("cause", p.String()),
	}
	if p.Fault {
		e.Level, e.Message = slog.LevelError, "skipping a faulty part of the config"
	}
	return e
}

func hostEntries(host rdma.Host) []journal.Entry {
	var entries []journal.Entry
	if host.Exclusive {
		entries = append(entries, journal.Entry{
			Subject: "the namespace mode", Level: slog.LevelError, Message: "offering nothing", Attrs: attrs("cause", pool.ExclusiveMode.Message()),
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
		if problem.Needed && !problem.Cause.Meaning().Repeats {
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
		case v.Problem.Cause == pool.Withheld:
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
			Subject: "the warning " + resource + ": " + warning, Level: slog.LevelWarn, Message: warning, Attrs: attrs("resource", resource),
		})
	}
	return entries
}

// poolEntry tells what a pool offers. prev is the same pool in the previous snapshot, or nil.
func poolEntry(prev, p *pool.Pool, host rdma.Host) journal.Entry {
	const shown = 16
	resource, problem := p.Config.Resource(), p.MainProblem()
	e := journal.Entry{
		Subject: "pool " + resource,
		Level:   levelOf(problem.Cause),
		Attrs:   attrs("resource", resource),
		Ended:   "pool is no longer in the config",
	}
	if changes := memberChanges(prev, p, host); len(changes) > 0 {
		e.Attrs = append(e.Attrs, slog.String("change", wording.Join(changes, "; ", shown)))
	}
	if problem.Exists() {
		cause, fact := causeOf(p)
		e.Fact = string(problem.Cause) + membersFact(p) + fact
		e.Message = "pool has no healthy slot"
		e.Attrs = append(e.Attrs, slog.String("cause", cause))
		return e
	}

	healthy, _ := slot.Count(p.Slots)
	names := make([]string, len(p.Members))
	for i, m := range p.Members {
		names[i] = m.Device.Name
	}
	e.Fact = fmt.Sprint(healthy, membersFact(p))
	e.Message = "pool offers slots"
	if !p.Through(config.DevicePlugin) {
		e.Message = "pool offers devices through DRA"
	}
	e.Attrs = append(e.Attrs, slog.Int("healthy", healthy), slog.String("devices", wording.Join(names, ",", shown)))
	return e
}

// membersFact returns a text that changes when a pool's APIs or members do.
func membersFact(p *pool.Pool) string {
	var fact strings.Builder
	fmt.Fprint(&fact, p.Config.APIs)
	for _, m := range p.Members {
		fmt.Fprint(&fact, m.Device.Key, m.Device.Name, m.Files, m.Usable)
	}
	return fact.String()
}

// causeOf tells why a pool has no healthy slot. fact is a text that changes when that cause should be logged again.
func causeOf(p *pool.Pool) (cause, fact string) {
	problem := p.MainProblem()
	devicesHaveOwnLines := len(p.DeviceProblems) > 0
	withholdsUplink := slices.ContainsFunc(p.Verdicts, func(v pool.Verdict) bool { return v.Uplink })
	switch {
	case problem.Cause == pool.Exclusive, problem.Cause == pool.NoMembers && devicesHaveOwnLines:
		return "its devices are withheld or lost", ""
	case problem.Cause == pool.TooFewDevices && devicesHaveOwnLines:
		return "too few of its devices are healthy", ""
	case problem.Cause == pool.NoMembers && !withholdsUplink:
		// The near matches change with devices that are not this pool's concern. So only new selectors are news.
		return problem.Message() + ": " + p.NearMatches(), p.Selection()
	}
	return problem.Message(), problem.Message()
}
