package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A Diff has only the pools that change. Its JSON form is public.
type Diff struct {
	// Node and Config name what is compared, where there are several.
	Node   string   `json:"node,omitempty"`
	Config string   `json:"config,omitempty"`
	Pools  []Change `json:"pools"`
	// Settings are the changes outside the pools, each as -KEY=OLD or +KEY=NEW.
	Settings []string `json:"settings"`
	// Emptied names the pools that stay in the config, and would lose all of their healthy slots.
	Emptied []string `json:"emptied"`
	// Stranded names the pools that the node would stop serving to kubelet, so that their pods' containers could not restart.
	Stranded []string `json:"stranded"`
}

// A Change is one pool before and after. A side is nil if the node does not offer the pool.
type Change struct {
	Resource string `json:"resource"`
	Before   *Offer `json:"before"`
	After    *Offer `json:"after"`
}

// An Offer is what a pool gives. Files and Variables are those of a pod with every device.
type Offer struct {
	AllocationMode string            `json:"allocationMode"`
	APIs           []config.API      `json:"apis"`
	NUMAHints      bool              `json:"numaHints"`
	RDMAHcaMax     int               `json:"rdmaHcaMax"`
	HealthySlots   int               `json:"healthySlots"`
	UnhealthySlots int               `json:"unhealthySlots"`
	Cause          pool.Cause        `json:"cause,omitempty"`
	Problem        string            `json:"problem,omitempty"`
	Devices        []string          `json:"devices"`
	Files          []string          `json:"files"`
	Variables      map[string]string `json:"variables"`
	// Rules are the keys of its entry that may change nothing today, in one spelling.
	Rules map[string]string `json:"rules"`
}

// A Side is a config, with what it gives on a host.
type Side struct {
	Config   *config.Config
	Snapshot *pool.Snapshot
}

// Compare tells what changes between two configs on one host.
func Compare(before, after Side) Diff {
	diff := Diff{Pools: []Change{}, Emptied: []string{}, Stranded: []string{}} // in JSON a list is never null
	changedSettings := plusMinus(settingsOf(before.Config), settingsOf(after.Config))
	diff.Settings = strings.Fields(changedSettings)
	seen := map[string]bool{}
	for _, p := range slices.Concat(after.Snapshot.Pools, before.Snapshot.Pools) {
		resource := p.Config.Resource()
		if seen[resource] {
			continue
		}
		seen[resource] = true
		old, next := before.Snapshot.Pool(resource), after.Snapshot.Pool(resource)
		if change := (Change{resource, offerOf(old), offerOf(next)}); old == nil || next == nil || change.details() != "" {
			diff.Pools = append(diff.Pools, change)
		}
		if takesPods(old) && !takesPods(next) && slices.Contains(after.Config.Resources(), resource) {
			diff.Emptied = append(diff.Emptied, resource)
		}
		if next == nil && len(old.Slots) > 0 {
			diff.Stranded = append(diff.Stranded, resource)
		}
	}
	return diff
}

func takesPods(p *pool.Pool) bool { return p != nil && p.MainProblem().Cause == "" }

func settingsOf(c *config.Config) []string {
	return []string{fmt.Sprint("periodicUpdateInterval=", c.RescanInterval.Seconds()), fmt.Sprint("setLinksUp=", c.SetLinksUp)}
}

func rulesOf(p config.Pool) map[string]string {
	rules := map[string]string{"deviceFiles": strings.ReplaceAll(strings.Trim(fmt.Sprint(p.DeviceFiles), "[]"), " ", ",")}
	for section, s := range map[string]selector.Selector{"selectors.": p.Include, "exclude.": p.Exclude} {
		for key, values := range s {
			rules[section+string(key)] = strings.Join(slices.Compact(slices.Sorted(slices.Values(values))), ",")
		}
	}
	for label, value := range p.NodeSelector {
		rules["nodeSelector."+label] = value
	}
	for name, template := range p.Variables() {
		if !p.DescribesGrant(name) {
			rules["env."+name] = template
		}
	}
	if p.WithholdUplink {
		rules["withholdUplink"] = "true"
	}
	if p.SkipStartCheck {
		rules["startCheck"] = "false"
	}
	if p.Memlock > 0 {
		rules["memlock"] = strings.Replace(fmt.Sprint(p.Memlock), fmt.Sprint(uint64(config.Unlimited)), "unlimited", 1)
	}
	for _, n := range p.Networks {
		rules["networks."+n.Host.String()] = n.Pod.String()
	}
	switch h := p.Health; {
	case h == nil:
		rules["health"] = "false"
	case h.OnlyDownCounts:
		rules["health"] = "default"
	default:
		rules["health.minActiveDevices"] = strings.Replace(strconv.Itoa(h.MinActive), strconv.Itoa(config.AllDevices), "all", 1)
		rules["health.gracePeriodSeconds"] = fmt.Sprint(h.Grace.Seconds())
		if h.MinRateGbps > 0 {
			rules["health.minRateGbps"] = fmt.Sprint(h.MinRateGbps)
		}
		if h.LimitsFlaps {
			rules["health.maxFlaps"] = strconv.Itoa(h.MaxFlaps)
		}
	}
	return rules
}

func offerOf(p *pool.Pool) *Offer {
	if p == nil {
		return nil
	}
	grant := p.GrantOf(p.Members)
	o := &Offer{
		AllocationMode: p.Config.Mode(), APIs: slices.Compact(slices.Sorted(slices.Values(p.Config.APIs))), NUMAHints: p.Config.NUMAHints, RDMAHcaMax: p.Config.Slots,
		Cause: p.MainProblem().Cause, Problem: p.MainProblem().Message, Devices: []string{}, Files: append([]string{}, grant.Files...), Variables: map[string]string{},
		Rules: rulesOf(p.Config),
	}
	o.HealthySlots, o.UnhealthySlots = slot.Count(p.Slots)
	for _, m := range p.Members {
		o.Devices = append(o.Devices, m.Device.Name)
		o.Variables = grant.Env
	}
	return o
}

// Text returns the diff for a terminal.
func (d Diff) Text() string {
	var out strings.Builder
	if heading := strings.Trim(d.Node+", "+d.Config, ", "); heading != "" {
		out.WriteString(wording.Wrap("== ", heading))
	}
	if len(d.Settings) > 0 {
		out.WriteString(wording.Wrap("settings      ", strings.Join(d.Settings, " ")))
	} else if len(d.Pools) == 0 {
		out.WriteString("Nothing would change on this node.\n")
	}
	for _, c := range d.Pools {
		what := "changes"
		if c.Before == nil {
			what = "is added"
		} else if c.After == nil {
			what = "is removed"
		}
		out.WriteString(wording.Wrap("", c.Resource+" "+what) + c.details())
	}
	for _, resource := range d.Stranded {
		out.WriteString(wording.Wrap("warn  ", "the containers of pods that hold "+resource+" could not restart: keep the pool until those pods have ended"))
	}
	for _, resource := range d.Emptied {
		out.WriteString(wording.Wrap("FAIL  ", resource+" would lose all of its healthy slots: if that is meant, give --may-empty "+resource))
	}
	return out.String()
}

func (c Change) details() string {
	before, after := cmp.Or(c.Before, &Offer{}), cmp.Or(c.After, &Offer{})
	var out strings.Builder
	line := func(label, text string) {
		if text != "" {
			out.WriteString(wording.Wrap(fmt.Sprintf("  %-12s", label), text))
		}
	}
	line("slots", fromTo(before.slots(), after.slots()))
	if c.Before != nil && c.After != nil {
		line("mode", fromTo(before.AllocationMode, after.AllocationMode))
		line("rdmaHcaMax", fromTo(before.RDMAHcaMax, after.RDMAHcaMax))
		line("numaHints", fromTo(before.NUMAHints, after.NUMAHints))
		line("apis", fromTo(fmt.Sprint(before.APIs), fmt.Sprint(after.APIs)))
		line("rules", plusMinus(assignments(before.Rules), assignments(after.Rules)))
	}
	if before.Cause != after.Cause {
		line("problem", after.Problem)
	}
	line("devices", plusMinus(before.Devices, after.Devices))
	line("files", plusMinus(before.Files, after.Files))
	line("variables", plusMinus(assignments(before.Variables), assignments(after.Variables)))
	return out.String()
}

func (o *Offer) slots() string {
	return fmt.Sprintf("%d of %d healthy", o.HealthySlots, o.HealthySlots+o.UnhealthySlots)
}

func assignments(values map[string]string) []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list = append(list, name+"="+values[name])
	}
	return list
}

func fromTo[T comparable](before, after T) string {
	if before == after {
		return ""
	}
	return fmt.Sprint(before, " -> ", after)
}

func plusMinus(before, after []string) string {
	var words []string
	only := func(sign string, these, others []string) {
		for _, item := range these {
			if !slices.Contains(others, item) {
				words = append(words, sign+item)
			}
		}
	}
	only("-", before, after)
	only("+", after, before)
	return strings.Join(words, " ")
}
