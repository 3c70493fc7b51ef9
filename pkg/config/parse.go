package config

import (
	"fmt"
	"time"
)

// MaxBytes limits the size of a config.
const MaxBytes = 1 << 20

const maxPools = 256

// Parse reads a config, and reports all of its problems under the given file
// name. A faulty pool is left out. If the file cannot be understood, the Config is nil.
func Parse(file string, data []byte) (*Config, []Problem) {
	r := &report{file: file}
	c := r.config(data)
	return c, r.sorted()
}

// config reads a whole file. It returns nil if no part of the file can be used.
func (r *report) config(data []byte) *Config {
	if len(data) > MaxBytes {
		r.fault(0, "the file is larger than the limit of 1 MiB: is it the right file?")
		return nil
	}
	r.text = Text(data)
	root, ok := r.syntax()
	if !ok {
		return nil
	}
	if root.member("configList").absent() {
		r.missingConfigList(root)
		return nil
	}

	beforeTop := r.mark()
	top := r.topLevel(root)
	if top.closesAllPools && r.isRestoring() {
		r.forgetSince(beforeTop) // the pools that were served stay in spite of this fault
	}
	if len(top.entries) > maxPools {
		r.fault(top.entries[maxPools].StartOffset,
			fmt.Sprintf("more than the limit of %d pools: merge or remove some", maxPools))
		return nil
	}

	list := r.poolList(top.entries, top.closesAllPools)
	if top.closesAllPools && len(list.pools) == 0 {
		return nil
	}
	return &Config{
		RescanInterval: top.rescanInterval,
		SetLinksUp:     top.setLinksUp,
		Pools:          list.pools,
		Skipped:        list.skipped,
	}
}

// A topLevel is what the outermost object of the file says.
type topLevel struct {
	rescanInterval time.Duration
	setLinksUp     bool
	// entries are those of configList, which have not been read yet.
	entries []field
	// closesAllPools tells that an unknown key may have been meant for any pool, so that no pool is safe to serve.
	closesAllPools bool
}

func (r *report) topLevel(root field) topLevel {
	fields, strayKeys := r.objectWithStrayKeys(root, topSection)
	top := topLevel{
		rescanInterval: r.seconds(fields["periodicUpdateInterval"], time.Minute),
		setLinksUp:     r.flag(fields["setLinksUp"], true),
		entries:        fields["configList"].items(),
	}
	for _, stray := range strayKeys {
		switch stray.meant {
		case "periodicUpdateInterval", "configList": // the key changes no pool
		case "setLinksUp":
			top.setLinksUp = false // like a faulty value, a misspelt key turns nothing on
		default:
			top.closesAllPools = true
		}
	}
	return top
}

// missingConfigList reports a file without configList. The advice depends on what the file seems to be.
func (r *report) missingConfigList(root field) {
	const wrap = `wrap it as {"configList": [...]}`
	var message string
	switch {
	case root.member("kind").scalar() != "":
		message = manifestAdvice
	case !root.member("resourceName").absent():
		message = "a pool stands at the top level, with no configList: " + wrap
	case !root.member("pfNetdevices").absent():
		message = `this format with pfNetdevices has no configList: ` +
			`write {"configList": [{"resourceName": "hca", "rdmaHcaMax": 1000, "devices": [the same names]}]}`
	case !root.member("resourceList").absent():
		message = `resourceList is the SR-IOV plugin's key: here the pools go in "configList"`
	case root.kind() == listKind:
		message = "a list stands at the top level, with no configList: " + wrap
	default:
		if root.kind() == objectKind {
			r.object(root, topSection) // this reports a misspelt configList
		}
		message = `there is no configList: ` +
			`write {"configList": [{"resourceName": "ib", "rdmaHcaMax": 1000, "devices": ["ib0"]}]}`
	}
	r.fault(root.StartOffset, message)
}
