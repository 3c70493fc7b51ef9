package check

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A library tells how the library of one preset reads its settings.
type library struct {
	// gidSetting matches the names of the settings that affect the choice of the GID.
	gidSetting *regexp.Regexp
	// configFiles is nil for a library that has none. A later file wins, and the environment wins over all files.
	configFiles func(env map[string]string) []string
	// byPrefix tells that an entry of its list is the start of a name, unless the list starts with "=".
	byPrefix bool
	// takesNetdevs tells that its list also has the interfaces for TCP.
	takesNetdevs bool
}

// libraries is keyed by the name of the preset.
var libraries = map[string]library{
	"nccl": {
		gidSetting:  regexp.MustCompile(`^NCCL_IB_(GID_INDEX|ADDR_RANGE|ADDR_FAMILY|ROCE_VERSION_NUM)$`),
		configFiles: ncclConfigFiles,
		byPrefix:    true,
	},
	"ucx": {
		gidSetting:   regexp.MustCompile(`^UCX_(\w+_)?(GID_INDEX|ROCE_SUBNETS)$`),
		configFiles:  ucxConfigFiles,
		takesNetdevs: true,
	},
	"nvshmem": {
		gidSetting: regexp.MustCompile(`^NVSHMEM_IB_(GID_INDEX|ADDR_RANGE|ADDR_FAMILY|ROCE_VERSION_NUM)$`),
	},
	"mooncake": {
		gidSetting: regexp.MustCompile(`^(MC|NCCL_IB)_GID_INDEX$`),
	},
}

func ncclConfigFiles(env map[string]string) []string {
	if file := env["NCCL_CONF_FILE"]; file != "" {
		return []string{"/etc/rccl.conf", "/etc/nccl.conf", file}
	}
	return []string{"/etc/rccl.conf", "/etc/nccl.conf", env["HOME"] + "/.rccl.conf", env["HOME"] + "/.nccl.conf"}
}

func ucxConfigFiles(env map[string]string) []string {
	return []string{"/etc/ucx/ucx.conf", env["HOME"] + "/ucx.conf", env["UCX_CONFIG_DIR"] + "/ucx.conf", "ucx.conf"}
}

// settingsOf returns the settings as a library sees them: those of its config files, and the variables.
func (pod Pod) settingsOf(preset string) map[string]string {
	settings := map[string]string{}
	if configFiles := libraries[preset].configFiles; configFiles != nil {
		for _, file := range configFiles(pod.Env) {
			maps.Copy(settings, pod.settingsInFile(file))
		}
	}
	maps.Copy(settings, pod.Env)
	return settings
}

// settingsInFile reads the lines NAME=VALUE of a file. Most config files do not exist, and give no settings.
func (pod Pod) settingsInFile(file string) map[string]string {
	if !filepath.IsAbs(file) {
		file = filepath.Join(pod.Dir, file)
	}
	settings := map[string]string{}
	for line := range strings.Lines(pod.readFile(file)) {
		if name, value, isSetting := strings.Cut(line, "="); isSetting {
			settings[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	return settings
}

// gidSettingsIn returns the sorted names of the settings with which a job affects the choice of the GID.
func (l library) gidSettingsIn(settings map[string]string) []string {
	var names []string
	for name, value := range settings {
		if value != "" && l.gidSetting.MatchString(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// An adapterList is the value of a library's variable for adapters, such as "^=mlx5_0:1,mlx5_1".
type adapterList struct {
	entries []string
	// negated tells that the list selects everything that no entry matches.
	negated bool
	// byPrefix tells that an entry also matches each name that starts with it.
	byPrefix bool
}

func (l library) parseList(text string) adapterList {
	text, negated := strings.CutPrefix(text, "^")
	text, exact := strings.CutPrefix(text, "=")
	if l.takesNetdevs && text == "all" {
		return adapterList{negated: true}
	}
	return adapterList{entries: entriesOf(text), negated: negated, byPrefix: l.byPrefix && !exact}
}

// anyPort stands for a port whose number does not matter, or is not known.
const anyPort = 0

// selects reports whether the library would use a port.
func (l adapterList) selects(device string, port int) bool {
	isListed := slices.ContainsFunc(l.entries, func(entry string) bool { return l.matches(entry, device, port) })
	return isListed != l.negated
}

// matches takes an entry of the form NAME or NAME:PORT, and ignores anything after a second colon.
func (l adapterList) matches(entry, device string, port int) bool {
	name, rest, _ := strings.Cut(entry, ":")
	number, _, _ := strings.Cut(rest, ":")
	nameMatches := name == device || l.byPrefix && strings.HasPrefix(device, name)
	if !nameMatches {
		return false
	}
	return number == "" || port == anyPort || number == strconv.Itoa(port)
}
