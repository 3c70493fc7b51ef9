package pool

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// CDIKind is the kind of the pools' CDI names. kubelet stores those names, so they must never change.
const CDIKind = "k8s-rdma-shared-dp/rdma"

// A Grant is all that one container gets. Allocate, the CDI specs and a claim's
// spec only encode it. It may be shared, so do not change it.
type Grant struct {
	// Members are in natural order of their names, and so are Files. Each is there once.
	Members []Member
	Files   []string
	// CDINames are qualified names that stand for the same files.
	CDINames []string
	// Hooks are the CDI names that call the hook. They go with the files too.
	Hooks []string
	Env   map[string]string
	// Receipt is set for slots, whose grant kubelet replays. See [Pool.CheckStart].
	Receipt string

	// variables is Env before its placeholders are replaced.
	variables map[string]variable
}

// A variable is a template with the members that it lists.
type variable struct {
	template string
	members  []Member
}

// NewGrant returns the grant of some members, with variables made from templates. It has no CDI name.
func NewGrant(templates map[string]string, members []Member) Grant {
	g := Grant{Members: members, Files: filesOf(members), variables: map[string]variable{}}
	for name, template := range templates {
		g.variables[name] = variable{template, members}
	}
	return g.expanded()
}

// Merge returns what a container gets from several grants. A variable that more
// than one of them sets lists the members of all those.
func Merge(grants ...Grant) Grant {
	sum := Grant{variables: map[string]variable{}}
	for _, g := range grants {
		sum.Members = union(sum.Members, g.Members)
		sum.CDINames = append(sum.CDINames, g.CDINames...)
		for name, v := range g.variables {
			sum.variables[name] = variable{v.template, union(sum.variables[name].members, v.members)}
		}
	}
	sum.Files = filesOf(sum.Members)
	return sum.expanded()
}

// union joins the ports and the files of a device that both lists have.
func union(a, b []Member) []Member {
	all := slices.Clone(a)
	for _, m := range b {
		i, found := slices.BinarySearchFunc(all, m, byName)
		if !found {
			all = slices.Insert(all, i, m)
			continue
		}
		ports := slices.Concat(all[i].Ports, m.Ports)
		slices.SortFunc(ports, func(a, b rdma.Port) int { return a.Number - b.Number })
		all[i].Ports, all[i].Files = slices.Compact(ports), filesOf([]Member{all[i], m})
	}
	return all
}

func byName(a, b Member) int { return rdma.CompareNames(a.Device.Name, b.Device.Name) }

func filesOf(members []Member) []string {
	var files []string
	for _, m := range members {
		files = append(files, m.Files...)
	}
	slices.SortFunc(files, rdma.CompareNames)
	return slices.Compact(files)
}

func (g Grant) expanded() Grant {
	g.Env = make(map[string]string, len(g.variables))
	for name, v := range g.variables {
		g.Env[name] = Expand(v.template, v.members)
	}
	return g
}

// Expand replaces the placeholders in a variable's template.
func Expand(template string, members []Member) string {
	var devices, ports []string
	for _, m := range members {
		devices = append(devices, m.Device.Name)
		for _, port := range m.Ports {
			ports = append(ports, m.Device.Name+":"+strconv.Itoa(port.Number))
		}
	}
	return strings.NewReplacer(config.DevicesPlaceholder, strings.Join(devices, ","), config.PortsPlaceholder, strings.Join(ports, ",")).Replace(template)
}

// GrantOf returns what a container gets with these members of the pool.
func (p *Pool) GrantOf(members []Member) Grant {
	g := NewGrant(p.variables, members)
	g.Hooks = p.hookNames(members)
	for _, named := range p.definitions(members, p.Config.PerDevice) {
		g.CDINames = append(g.CDINames, named.CDINames...)
	}
	return g
}

// Definitions returns a grant, without variables, for each CDI name of the pool. It has
// the names of both allocation modes, so that containers still restart after the mode has changed.
func (p *Pool) Definitions() []Grant {
	whole := slices.Concat(p.Members, p.parentless)
	each := slices.Concat(whole, p.uplinks, p.awaiting)
	if p.memory.Uplink.InCDIName {
		whole = append(whole, p.uplinks...)
	}
	return append(p.definitions(whole, false), p.definitions(each, true)...)
}

// definitions leaves out a name without files, which would make a whole CDI spec invalid.
func (p *Pool) definitions(members []Member, perDevice bool) []Grant {
	var grants []Grant
	define := func(suffix string, members []Member) {
		if files := filesOf(members); len(files) > 0 {
			name := CDIKind + "=" + p.Config.Prefix + "_" + p.Config.Name + suffix // a prefix has no underscore
			grants = append(grants, Grant{Members: members, Files: files, CDINames: []string{name}})
		}
	}
	if !perDevice {
		define("", members)
		return grants
	}
	for i, m := range members {
		define(":"+m.Device.Key, members[i:i+1])
	}
	return grants
}

// Behind returns the prefix and the name of the pool that a CDI name belongs to.
func Behind(cdiName string) (c config.Pool, ok bool) {
	name, ok := strings.CutPrefix(cdiName, CDIKind+"=")
	name, _, _ = strings.Cut(name, ":")
	c.Prefix, c.Name, _ = strings.Cut(name, "_")
	return c, ok
}

// longVariable tells why Linux would start no program with the variables of all members, or returns "". It expands none.
func (p *Pool) longVariable() string {
	const each, together = 128 << 10, 1 << 20
	total := 0
	growth := map[string]int{}
	for _, placeholder := range []string{config.DevicesPlaceholder, config.PortsPlaceholder} {
		growth[placeholder] = len(Expand(placeholder, p.Members)) - len(placeholder)
	}
	for _, name := range slices.Sorted(maps.Keys(p.variables)) {
		size := len(name + "=" + p.variables[name])
		for placeholder, more := range growth {
			size += more * strings.Count(p.variables[name], placeholder)
		}
		if total += size; size >= each {
			return name + " would pass the limit of 128 KiB for a variable"
		} else if total > together {
			return "the variables would pass the limit of 1 MiB together"
		}
	}
	return ""
}
