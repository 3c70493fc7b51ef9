package check

import "github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"

// sharpSwitches are the settings that turn on SHARP, with which InfiniBand switches do a job's reductions.
var sharpSwitches = []string{"NCCL_COLLNET_ENABLE", "HCOLL_ENABLE_SHARP", "SHARP_COLL_ENABLE_SAT"}

// checkSHARP warns if the job turns SHARP on, and no umad file opens.
func (e *examination) checkSHARP() []Finding {
	settings := e.settingsOf("nccl")
	turnedOn := only(sharpSwitches, func(name string) bool { return settings[name] != "" && settings[name] != "0" })
	if len(turnedOn) == 0 || e.anyUmadOpens() {
		return nil
	}
	return []Finding{warningf("%s turns SHARP on, but no umad file opens, "+
		"so the job may go on more slowly without SHARP: "+
		`request a pool that has "umad" in its deviceFiles, and run as root`, turnedOn[0])}
}

func (e *examination) anyUmadOpens() bool {
	for _, d := range e.open {
		for _, f := range d.Files {
			if f.Kind != rdma.Umad {
				continue
			}
			if err := e.tryOpen(f.Path); err == nil {
				return true
			}
		}
	}
	return false
}
