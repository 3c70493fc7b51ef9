package config

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Parse reads a config, and reports all of its problems under the given file
// name. A faulty pool is left out. If the file cannot be understood, the Config is nil.
func Parse(file string, data []byte) (*Config, []Problem) {
	r := &report{file: file}
	c := r.config(data)
	return c, r.sorted()
}

// Restore reads a config that was in force, perhaps under a release with other rules. A pool that was
// served then is kept whatever its faults, and they are not reported. So the same faults in the
// config file count as new, and the file is refused in favour of this version.
func Restore(name string, data []byte, wasServed func(Pool) bool) Version {
	r := &report{file: name, wasServed: wasServed}
	c := r.config(data)
	return Version{Name: name, Data: data, Config: c, Problems: r.sorted()}
}

// Text returns a file as UTF-8 with plain newlines. A byte that has no meaning there becomes U+FFFD.
func Text(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // these decoders replace, and never fail
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
}

func (r *report) config(data []byte) *Config {
	if len(data) > MaxBytes {
		r.fault(0, "the file is larger than the limit of 1 MiB: is it the right file?")
		return nil
	}
	r.text = Text(data)
	tree, ok := r.syntax()
	root := field{"the file", tree}
	if !ok || !r.hasPoolList(root) {
		return nil
	}
	beforeTop := r.findings
	top := r.object(root, topSection)
	c := &Config{
		RescanInterval: r.seconds(top["periodicUpdateInterval"], 60),
		SetLinksUp:     r.flag(top["setLinksUp"], true),
	}
	closesAll := false
	for _, stray := range r.strayKeys {
		switch stray.meant {
		case "periodicUpdateInterval", "configList":
		case "setLinksUp":
			c.SetLinksUp = false // as with a faulty value
		default:
			closesAll = true // it may have been meant for any pool
		}
	}
	if closesAll && r.wasServed != nil {
		r.findings = beforeTop // the pools that were served stay, and so the fault is forgotten
	}
	entries := top["configList"].items()
	if len(entries) > maxPools {
		r.fault(entries[maxPools].StartOffset, fmt.Sprintf("more than the limit of %d pools: merge or remove some", maxPools))
		return nil
	}
	networks := newNetworkIndex()
	for _, entry := range entries {
		before := r.findings
		p := r.pool(entry)
		if r.faults == before.faults {
			r.compare(p, c, networks, entry.StartOffset)
		}
		if r.faults == before.faults {
			r.countSlots(p, c, entry.StartOffset)
		}
		switch isSound := r.faults == before.faults && !closesAll; {
		case isSound:
			c.Pools = append(c.Pools, p)
			networks.add(p)
		case r.wasServed != nil && r.wasServed(p):
			r.findings = before // its faults are forgotten
			c.Pools = append(c.Pools, p)
			networks.add(p)
		case p.Name != "" && !slices.Contains(c.Skipped, p.Resource()):
			c.Skipped = append(c.Skipped, p.Resource())
		}
	}
	if closesAll && len(c.Pools) == 0 {
		return nil
	}
	return c
}

// countSlots counts the pools that are on every node. The daemon checks again with the pools and devices of its node.
func (r *report) countSlots(p Pool, c *Config, at int) {
	if len(p.NodeSelector) > 0 {
		return
	}
	total := p.Slots
	for _, other := range c.Pools {
		if len(other.NodeSelector) == 0 {
			total += other.Slots
		}
	}
	if total > MaxSlots {
		r.fault(at, fmt.Sprintf("with this pool the node would have more than the limit of %d slots: lower rdmaHcaMax", MaxSlots))
	}
}

// hasPoolList reports a file without configList, by what it seems to be instead.
func (r *report) hasPoolList(root field) bool {
	const wrap = `wrap it as {"configList": [...]}`
	var message string
	switch {
	case !root.member("configList").absent():
		return true
	case root.member("kind").scalar() != "":
		message = manifestAdvice
	case !root.member("resourceName").absent():
		message = "a pool stands at the top level, with no configList: " + wrap
	case !root.member("pfNetdevices").absent():
		message = `this format with pfNetdevices has no configList: write {"configList": [{"resourceName": "hca", "rdmaHcaMax": 1000, "devices": [the same names]}]}`
	case !root.member("resourceList").absent():
		message = `resourceList is the SR-IOV plugin's key: here the pools go in "configList"`
	case root.kind() == '[':
		message = "a list stands at the top level, with no configList: " + wrap
	default:
		if root.kind() == '{' {
			r.object(root, topSection) // for a misspelt key
		}
		message = `there is no configList: write {"configList": [{"resourceName": "ib", "rdmaHcaMax": 1000, "devices": ["ib0"]}]}`
	}
	r.fault(root.StartOffset, message)
	return false
}

// compare holds a pool against those before it.
func (r *report) compare(p Pool, c *Config, networks *networkIndex, at int) {
	if slices.Contains(c.Skipped, p.Resource()) {
		r.fault(at, "this entry would also apply to the nodes of a faulty one above it: fix that first")
		return
	}
	r.compareNetworks(p, networks, at)
	variable := p.EnvName()
	for _, other := range c.Pools {
		if other.Resource() == p.Resource() {
			if len(other.NodeSelector) == 0 {
				r.fault(at, "an earlier entry offers this resource on every node: rename one, or give the earlier one a nodeSelector")
				return
			}
			continue
		}
		if other.EnvName() == variable {
			r.warn(at, fmt.Sprintf("%s also sets %s, so a container with both sees only one list: rename one",
				other.Resource(), variable))
		}
	}
}
