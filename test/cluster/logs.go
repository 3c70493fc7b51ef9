package cluster

import (
	"os"
	"path/filepath"
	"strings"
)

// PodLog returns what the containers of the matching pods have printed. It reads
// the runtime's files, so it works while kubelet is down.
func PodLog(namespace, podGlob string) string {
	files, _ := filepath.Glob("/var/log/pods/" + namespace + "_" + podGlob + "_*/*/*.log")
	var out strings.Builder
	for _, file := range files {
		data, _ := os.ReadFile(file) // kubelet removes the logs of deleted pods
		for line := range strings.Lines(string(data)) {
			if fields := strings.SplitN(line, " ", 4); len(fields) == 4 { // time, stream, tag, text
				out.WriteString(fields[3])
			}
		}
	}
	return out.String()
}
