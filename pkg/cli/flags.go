package cli

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/deviceplugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// flags are the daemon's. Every command accepts them.
type flags struct {
	configFile, hostRoot, kubeletRoot, stateDir, hookDir string
	httpAddress, probeSocket, nodeName, kubeconfig       string
	registration, logLevel, logFormat                    option
	useCDI, reportToNode                                 bool
}

func (f *flags) define() []cli.Flag {
	return []cli.Flag{
		text(&f.configFile, "config-file", daemon.DefaultConfigPath, "the config `FILE`; if not given and its folder is absent, an embedded default", nil),
		toggle(&f.useCDI, "use-cdi", "give devices through CDI specs in /var/run/cdi"),
		text(&f.kubeletRoot, "kubelet-root-dir", kubelet.DefaultRoot, "kubelet's root `DIR`", nil),
		choice(&f.registration, "registration", "how to register with kubelet", string(deviceplugin.Auto), string(deviceplugin.Watcher), string(deviceplugin.Legacy)),
		text(&f.hostRoot, "host-root", "/", "the `DIR` under which the host's paths are found", exists),
		text(&f.stateDir, "state-dir", "", "keep the state of this boot in this `DIR` of the host, and not below kubelet's folder", nil),
		text(&f.hookDir, "hook-dir", "", "copy the hook into this `DIR` of the host, if a pool has memlock or networks", isAbsolute),
		text(&f.httpAddress, "http-address", "", "serve /metrics, /healthz and /readyz on this `HOST:PORT`", nil),
		text(&f.probeSocket, "probe-socket", "", "serve the same on a Unix socket at this `PATH`, for the probe command", nil),
		text(&f.nodeName, "node-name", "", "this node's `NAME`, for the API server", nil),
		text(&f.kubeconfig, "kubeconfig", "", "a kubeconfig `FILE`, for the API server outside a pod", nil),
		toggle(&f.reportToNode, "report-to-node", "keep the Node conditions RDMAHealthy and RDMAConfigOK, and record Events"),
		choice(&f.logLevel, "log-level", "the least level to log", "info", "debug", "warn", "error"),
		choice(&f.logFormat, "log-format", "the form of log lines", "text", "json"),
	}
}

// readVariables gives each of these flags that is not on the command line the
// value of its variable. An empty one counts as unset, as templates leave it.
// A command reads only the variables that it uses, so that no other can stop it.
func readVariables(command *cli.Command, flags ...string) error {
	for _, flag := range flags {
		name := strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
		if value := os.Getenv(name); value != "" && !command.IsSet(flag) {
			if err := command.Set(flag, value); err != nil {
				return fmt.Errorf("the variable %s is %s: %w", name, wording.Quote(value), err)
			}
		}
	}
	return nil
}

func text(into *string, name, value, usage string, check func(string) error) cli.Flag {
	return &cli.StringFlag{Name: name, Value: value, Usage: usage, Destination: into, Validator: check}
}

func toggle(into *bool, name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, Destination: into}
}

// choice defaults to the first option. Its value is checked by the command that uses it.
func choice(into *option, name, usage string, options ...string) cli.Flag {
	into.flag, into.options = name, options
	return text(&into.value, name, options[0], usage+": `"+strings.Join(options, "|")+"`", nil)
}

// An option is the value of a flag that takes one of a few words.
type option struct {
	flag, value string
	options     []string
}

// check also brings the value to lower case.
func (o *option) check() error {
	if o.value = strings.ToLower(o.value); !slices.Contains(o.options, o.value) {
		return fmt.Errorf("--%s is %q: write %s", o.flag, o.value, strings.Join(o.options, " or "))
	}
	return nil
}

func exists(path string) error {
	_, err := os.Stat(path)
	return err
}

func isAbsolute(path string) error {
	if path != "" && !filepath.IsAbs(path) {
		return errors.New("write the host's whole path, from /")
	}
	return nil
}

func isFolder(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return errors.New(path + " is not a folder: only explain reads a snapshot as it is")
	}
	return err
}

func isAddress(address string) error {
	if _, port, _ := net.SplitHostPort(address); address != "" {
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return fmt.Errorf("--http-address is %q: write HOST:PORT, or :PORT for every address", address)
		}
	}
	return nil
}
