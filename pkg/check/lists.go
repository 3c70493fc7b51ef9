package check

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// chooseAdapters sets each library's variables. It returns the least number of working devices that one of them has.
func (e *examination) chooseAdapters() (working int) {
	if len(e.ports) == 0 { // the findings say why. After a rename a privileged job may still work, unless a list has the old name
		for _, preset := range e.Presets {
			variable := config.Libraries[preset].List
			if text := e.settingsOf(preset)[variable]; text != "" && len(e.open) > 0 && len(e.straysOf(libraries[preset].parse(text))) == 0 {
				e.say(Failure, variable+"="+text+" selects no device that opens: recreate the pod")
			}
		}
		return 0
	}
	presets := e.Presets
	if len(presets) == 0 {
		presets = []string{""}
	}
	working = len(e.open)
	for _, preset := range presets {
		meant := usable(e.portsFor(preset))
		working = min(working, len(membersOf(meant)))
		ports := meant
		if preset != "" {
			settings := e.settingsOf(preset)
			ports = e.chooseList(preset, settings, meant)
			e.chooseGID(preset, settings, ports)
		}
		if e.rails = append(e.rails, ports); len(ports) == 0 {
			e.say(Failure, "no port works: "+wording.Join(namesOf(e.portsFor(preset)), ", ", shown)+": see the warnings above")
		}
	}
	return working
}

// shown is how many names a finding has.
const shown = 8

func namesOf(ports []*port) (names []string) {
	for _, p := range ports {
		names = append(names, p.name())
	}
	return names
}

// chooseList sets a library's list, unless the job's own is sound, and returns the ports that the library will use.
func (e *examination) chooseList(preset string, settings map[string]string, meant []*port) []*port {
	variable := config.Libraries[preset].List
	text := settings[variable]
	own := libraries[preset].parse(text)
	selected := only(e.ports, func(p *port) bool { return own.selects(p.device.Name, p.Number) })
	kept, strays := usable(selected), e.straysOf(own)
	switch {
	case preset == "nvshmem" && text == "" && settings["NVSHMEM_HCA_PE_MAPPING"] != "": // a list would override that
		return meant
	case text == "" || e.isFromPool(preset, text):
		kept = meant
	case len(kept) == 0:
		e.say(Warning, fmt.Sprintf("%s=%s selects no granted port that works, so it is replaced", variable, text))
		kept = meant
	case len(kept) < len(selected) || len(strays) > 0:
		lost := namesOf(only(selected, func(p *port) bool { return !slices.Contains(kept, p) }))
		e.say(Warning, fmt.Sprintf("%s=%s is narrowed, since it selects what was not granted or does not work: %s",
			variable, text, wording.Join(append(lost, strays...), ", ", shown)))
	default:
		return kept
	}
	if len(kept) > 0 {
		e.setList(preset, kept, e.netdevsIn(preset, own))
	}
	return kept
}

// straysOf returns the open devices of which a list selects a port that was not granted.
func (e *examination) straysOf(l list) (names []string) {
	for _, d := range e.open {
		stray := func(facts rdma.Port) bool {
			granted := slices.ContainsFunc(e.ports, func(p *port) bool { return p.device.Name == d.Name && p.Number == facts.Number })
			return !granted && l.selects(d.Name, facts.Number)
		}
		if slices.ContainsFunc(d.Ports, stray) || d.Unidentified && !l.negated && l.selects(d.Name, 0) {
			names = append(names, d.Name)
		}
	}
	return names
}

// isFromPool reports whether a library's list was set by a pool, and not by the job. kubelet's checkpoint can
// hold grants of f569ed7, which have no copy of the list, so the very text that a preset gives counts too.
func (e *examination) isFromPool(preset, text string) bool {
	meant := e.portsFor(preset)
	return slices.ContainsFunc(e.grants, func(g grant) bool {
		ports := e.portsOf(g)
		given := pool.Expand(config.Libraries[preset].Template, membersOf(ports))
		isMeant := len(e.Pools) > 0 || len(only(ports, func(p *port) bool { return slices.Contains(meant, p) })) > 0
		return g.lists[preset] == text || isMeant && strings.TrimSuffix(given, ",lo") == strings.TrimSuffix(text, ",lo")
	})
}

// netdevsIn returns the interfaces for TCP that a list selects, such as lo.
func (e *examination) netdevsIn(preset string, l list) []string {
	switch {
	case !libraries[preset].takesNetdevs:
		return nil
	case l.negated:
		return only(slices.Sorted(maps.Keys(e.Interfaces)), func(name string) bool {
			return l.selects(name, 0) && slices.ContainsFunc(e.Interfaces[name].Addresses, netip.Addr.IsGlobalUnicast)
		})
	}
	return only(l.entries, func(entry string) bool {
		return !strings.Contains(entry, ":") && !slices.ContainsFunc(e.open, func(d rdma.Device) bool { return d.Name == entry })
	})
}

func (e *examination) setList(preset string, ports []*port, netdevs []string) {
	library, members := config.Libraries[preset], membersOf(ports)
	template := library.Template
	whole := !slices.ContainsFunc(members, func(m pool.Member) bool { return len(m.Ports) < e.portCount(m.Device.Name) })
	if preset == "nccl" && len(ports) > config.NCCLEntries && whole {
		template = "=" + config.DevicesPlaceholder
	}
	g := pool.NewGrant(map[string]string{library.List: template}, members)
	for _, warning := range g.Warnings() {
		e.say(Warning, warning)
	}
	entries := entriesOf(g.Env[library.List])
	e.Variables[library.List] = strings.Join(append(entries, only(netdevs, func(n string) bool { return !slices.Contains(entries, n) })...), ",")
}

// portCount counts the ACTIVE ports of an open device, since NCCL skips the others by itself.
func (e *examination) portCount(name string) int {
	d := e.open[slices.IndexFunc(e.open, func(d rdma.Device) bool { return d.Name == name })]
	return len(only(d.Ports, func(p rdma.Port) bool { return p.State == rdma.Active }))
}

func membersOf(ports []*port) (members []pool.Member) {
	for _, p := range ports {
		if len(members) == 0 || members[len(members)-1].Device.Name != p.device.Name {
			members = append(members, pool.Member{Device: p.device})
		}
		last := &members[len(members)-1]
		last.Ports = append(last.Ports, p.Port)
	}
	return members
}
