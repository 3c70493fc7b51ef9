package check

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
)

// A library is how one of the presets' libraries reads its settings.
type library struct {
	// steering matches the settings that have a say in the choice of the GID.
	steering *regexp.Regexp
	// files returns its config files. A later one wins, and the environment wins over all.
	files func(env map[string]string) []string
	// byPrefix tells that an entry of its list is the start of a name, unless the list starts with "=".
	byPrefix bool
	// takesNetdevs tells that its list also has the interfaces for TCP.
	takesNetdevs bool
}

var libraries = map[string]library{
	"nccl": {
		steering: regexp.MustCompile(`^NCCL_IB_(GID_INDEX|ADDR_RANGE|ADDR_FAMILY|ROCE_VERSION_NUM)$`), byPrefix: true,
		files: func(env map[string]string) []string {
			if file := env["NCCL_CONF_FILE"]; file != "" {
				return []string{"/etc/rccl.conf", "/etc/nccl.conf", file}
			}
			return []string{"/etc/rccl.conf", "/etc/nccl.conf", env["HOME"] + "/.rccl.conf", env["HOME"] + "/.nccl.conf"}
		},
	},
	"ucx": {
		steering: regexp.MustCompile(`^UCX_(\w+_)?(GID_INDEX|ROCE_SUBNETS)$`), takesNetdevs: true,
		files: func(env map[string]string) []string {
			return []string{"/etc/ucx/ucx.conf", env["HOME"] + "/ucx.conf", env["UCX_CONFIG_DIR"] + "/ucx.conf", "ucx.conf"}
		},
	},
	"nvshmem":  {steering: regexp.MustCompile(`^NVSHMEM_IB_(GID_INDEX|ADDR_RANGE|ADDR_FAMILY|ROCE_VERSION_NUM)$`)},
	"mooncake": {steering: regexp.MustCompile(`^(MC|NCCL_IB)_GID_INDEX$`)},
}

// settingsOf returns the variables as a library sees them.
func (e *examination) settingsOf(preset string) map[string]string {
	settings := map[string]string{}
	if files := libraries[preset].files; files != nil {
		for _, file := range files(e.Env) {
			if !filepath.IsAbs(file) {
				file = filepath.Join(e.Dir, file)
			}
			text, _ := hostfs.ReadFile(filepath.Join(e.Root, file), 1) // most are absent
			for line := range strings.Lines(string(text)) {
				if name, value, ok := strings.Cut(line, "="); ok {
					settings[strings.TrimSpace(name)] = strings.TrimSpace(value)
				}
			}
		}
	}
	maps.Copy(settings, e.Env)
	return settings
}

// A list is the value of a library's variable for adapters, such as "^=mlx5_0:1,mlx5_1".
type list struct {
	entries           []string
	negated, byPrefix bool
}

func (l library) parse(text string) list {
	text, negated := strings.CutPrefix(text, "^")
	text, exact := strings.CutPrefix(text, "=")
	if l.takesNetdevs && text == "all" {
		return list{negated: true}
	}
	return list{entriesOf(text), negated, l.byPrefix && !exact}
}

// selects takes the port 0 for any port.
func (l list) selects(device string, port int) bool {
	return l.negated != slices.ContainsFunc(l.entries, func(entry string) bool {
		name, rest, _ := strings.Cut(entry, ":")
		number, _, _ := strings.Cut(rest, ":")
		return (name == device || l.byPrefix && strings.HasPrefix(device, name)) && (number == "" || port == 0 || number == strconv.Itoa(port))
	})
}
