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

// Entries returns all that is true, for a journal: first about the inputs, then
// about devices, and then what that means for each pool. prev may be nil.
func (s State) Entries(prev *pool.Snapshot) []journal.Entry {
	entries := ConfigEntries(s.Config)
	for _, f := range []struct {
		subject, consequence string
		level                slog.Level
		err                  error
	}{
		{"the scan", "cannot scan the host, so any devices stay as they were last seen", slog.LevelError, s.ScanError},
		{"kubelet's checkpoint", "cannot tell which slots pods hold now, so using the last answer", slog.LevelError, s.CheckpointError},
		{"the CDI folder", "cannot bring the CDI folder up to date; will keep trying", slog.LevelError, s.CDIError},
		{"the saved state", "cannot save the state, so a restart would forget lost devices: is the folder writable, with room?", slog.LevelWarn, s.SaveError},
	} {
		if f.err != nil {
			entries = append(entries, journal.Failure(f.level, f.subject, f.consequence, f.err))
		}
	}
	if problem := s.Snapshot.Problem; problem.Cause != "" {
		entries = append(entries, journal.Entry{Subject: "the unused API", Level: levelOf(problem.Cause), Message: problem.Message})
	}
	entries = append(entries, hostEntries(s.Snapshot.Host)...)
	for _, p := range s.Snapshot.Pools {
		entries = append(entries, deviceEntries(p)...)
	}
	for _, p := range s.Snapshot.Pools {
		if !p.Retired() {
			entries = append(entries, poolEntry(prev.Pool(p.Config.Resource()), p, s.Snapshot.Host))
		}
	}
	for _, absent := range s.Snapshot.Absent {
		entries = append(entries, journal.Entry{
			Subject: "pool " + absent.Subject, Level: levelOf(absent.Cause), Message: "pool is not offered",
			Attrs: append(attrs("resource", absent.Subject), slog.String("cause", absent.Message)),
		})
	}
	return entries
}

func levelOf(cause pool.Cause) slog.Level {
	switch meaning := cause.Meaning(); {
	case cause == "" || meaning.Normal || meaning.Transient:
		return slog.LevelInfo
	case meaning.Blocks:
		return slog.LevelError
	}
	return slog.LevelWarn
}

func attrs(key, value string) []slog.Attr { return []slog.Attr{slog.String(key, value)} }

// ConfigEntries describes the config in force, and why the file is not.
func ConfigEntries(status config.Status) []journal.Entry {
	var entries []journal.Entry
	v, consequence := status.InForce, "keeping the last good config"
	if v.Config == nil {
		consequence = "the config cannot be used"
	}
	for _, refusal := range status.Refusals {
		entries = append(entries, journal.Entry{Subject: "the refusal " + refusal, Level: slog.LevelError, Message: consequence, Attrs: attrs("cause", refusal)})
	}
	if v.Config == nil {
		return entries
	}
	for _, p := range v.Problems {
		// An edit moves a problem without making it new.
		e := journal.Entry{Subject: "the problem " + p.Message, Fact: p.Message, Level: slog.LevelWarn, Message: "check the config", Attrs: attrs("cause", p.String())}
		if p.Fault {
			e.Level = slog.LevelError
			e.Message = "skipping a faulty part of the config"
		}
		entries = append(entries, e)
	}
	inForce := journal.Entry{Subject: "the config", Message: "reloaded the config", Attrs: attrs("hash", v.Hash()), Usual: true}
	inForce.Fact = fmt.Sprint(v.Hash(), len(status.Refusals) == 0)
	if len(status.Refusals) > 0 {
		inForce.Message = "" // the refusal has its own line
	}
	if v.Name == config.Embedded {
		entries = append(entries, journal.Entry{Subject: "the default config", Message: "there is no config file, so using the embedded default"})
	}
	if len(v.Config.Pools) == 0 {
		entries = append(entries, journal.Entry{Subject: "the empty config", Message: "the config has no pool, so idling until it changes"})
	}
	return append(entries, inForce)
}

func hostEntries(host rdma.Host) []journal.Entry {
	var entries []journal.Entry
	if host.Exclusive {
		entries = append(entries, journal.Entry{Subject: "the namespace mode", Level: slog.LevelError, Message: "offering nothing", Attrs: attrs("cause", pool.ExclusiveMode)})
	}
	for _, d := range host.Devices {
		if d.Unanswered {
			entries = append(entries, journal.Entry{
				Subject: "the firmware of " + d.Name, Level: slog.LevelWarn, Ended: d.Name + " answers again",
				Message: d.Name + " does not answer, and counts as down: its firmware may be stuck: see dmesg",
			})
		}
	}
	return entries
}

func deviceEntries(p *pool.Pool) []journal.Entry {
	var entries []journal.Entry
	for _, m := range p.Members {
		for _, port := range m.Ports {
			e := journal.Entry{Subject: fmt.Sprintf("%s port %d", m.Device.Name, port.Number), Fact: string(port.State), Message: m.Device.Name + " " + port.String()}
			e.Usual = port.State == rdma.Active || m.MayBeRepresentor(port)
			if port.State != rdma.Active {
				e.Level = slog.LevelWarn
			}
			if port.State != rdma.NoAnswer {
				entries = append(entries, e)
			}
		}
	}
	for _, t := range p.Troubles {
		if t.Needed && !t.Cause.Meaning().Repeats {
			entries = append(entries, journal.Entry{Subject: fmt.Sprintf("the state of %s (%s)", t.Subject, t.Cause), Level: slog.LevelWarn, Message: t.Message})
		}
	}
	for _, v := range p.Verdicts {
		if v.Uplink || v.Cause == pool.AwaitingRoute {
			resource := p.Config.Resource()
			entries = append(entries, journal.Entry{
				Subject: "the uplink " + v.Device + " of " + resource,
				Fact:    v.Reason,
				Message: v.Device + " is " + v.Reason,
				Attrs:   attrs("resource", resource),
			})
		}
		if v.Cause == pool.Withheld { // one line for all that lack the same module
			entries = append(entries, journal.Entry{
				Subject: "the state " + v.Reason, Fact: v.Reason, Level: slog.LevelWarn, Message: "a device is " + v.Reason, Attrs: attrs("first", v.Device),
			})
		}
	}
	for _, warning := range p.Warnings {
		entries = append(entries, journal.Entry{
			Subject: "the warning " + p.Config.Resource() + ": " + warning, Level: slog.LevelWarn, Message: warning, Attrs: attrs("resource", p.Config.Resource()),
		})
	}
	return entries
}

func poolEntry(prev, p *pool.Pool, host rdma.Host) journal.Entry {
	const shown = 16
	healthy, _ := slot.Count(p.Slots)
	if p.MainProblem().Cause != "" {
		healthy = 0 // held slots may be spared
	}
	var fact strings.Builder
	fmt.Fprint(&fact, healthy, p.MainProblem().Cause, p.Config.APIs)
	names := make([]string, len(p.Members))
	for i, m := range p.Members {
		names[i] = m.Device.Name
		fmt.Fprint(&fact, m.Device.Key, m.Device.Name, m.Files, m.Usable)
	}
	e := journal.Entry{Subject: "pool " + p.Config.Resource(), Attrs: attrs("resource", p.Config.Resource()), Ended: "pool is no longer in the config"}
	if changes := memberChanges(prev, p, host); len(changes) > 0 {
		e.Attrs = append(e.Attrs, slog.String("change", wording.Join(changes, "; ", shown)))
	}

	// A device's trouble has a line of its own, with the fix.
	problem, explained := p.MainProblem(), len(p.Troubles) > 0
	withholdsUplink := slices.ContainsFunc(p.Verdicts, func(v pool.Verdict) bool { return v.Uplink })
	cause := problem.Message
	switch {
	case problem.Cause == pool.Exclusive || problem.Cause == pool.NoMembers && explained:
		cause = "its devices are withheld or lost"
	case problem.Cause == pool.TooFewDevices && explained:
		cause = "too few of its devices are healthy"
	case problem.Cause == pool.NoMembers && !withholdsUplink:
		// The details change with devices that are not this pool's concern, so they are no news.
		cause += ": " + p.NearMatches()
		fact.WriteString(p.Selection())
	default:
		fact.WriteString(cause)
	}
	e.Fact, e.Level = fact.String(), levelOf(problem.Cause)
	if problem.Cause != "" {
		e.Message = "pool has no healthy slot"
		e.Attrs = append(e.Attrs, slog.String("cause", cause))
		return e
	}
	if e.Message = "pool offers slots"; !p.Through(config.DevicePlugin) {
		e.Message = "pool offers devices through DRA"
	}
	e.Attrs = append(e.Attrs, slog.Int("healthy", healthy), slog.String("devices", wording.Join(names, ",", shown)))
	return e
}
