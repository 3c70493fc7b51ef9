package cli

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/deviceplugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// flags holds the values of the daemon's flags. Every command accepts these flags.
type flags struct {
	configFile   string
	useCDI       bool
	kubeletRoot  string
	registration choice
	hostRoot     string
	stateDir     string
	hookDir      string
	httpAddress  string
	probeSocket  string
	nodeName     string
	kubeconfig   string
	reportToNode bool
	logLevel     choice
	logFormat    choice
}

// define returns the flags that set f, in the order of the help.
func (f *flags) define() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{
			Name:        "config-file",
			Usage:       "the config `FILE`. Without this option, if the default folder does not exist, a built-in config is used",
			Value:       daemon.DefaultConfigPath,
			Destination: &f.configFile,
		},
		&cli.BoolFlag{
			Name:        "use-cdi",
			Usage:       "give adapters to containers through CDI, which the container runtime must support",
			Destination: &f.useCDI,
		},
		&cli.StringFlag{
			Name:        "kubelet-root-dir",
			Usage:       "the `DIR` that kubelet has as its --root-dir",
			Value:       kubelet.DefaultRoot,
			Destination: &f.kubeletRoot,
		},
		f.registration.define("registration", "how to register with kubelet",
			string(deviceplugin.Auto), string(deviceplugin.Watcher), string(deviceplugin.Legacy)),
		&cli.StringFlag{
			Name:        "host-root",
			Usage:       "the `DIR` in which the host's /sys, /dev and /var are mounted. Only explain also takes a snapshot here",
			Value:       "/",
			Destination: &f.hostRoot,
			Validator:   checkExists,
		},
		&cli.StringFlag{
			Name:        "state-dir",
			Usage:       "the host's `DIR` for the temporary part of the saved state, which a reboot clears. The default is below kubelet's folder",
			Destination: &f.stateDir,
		},
		&cli.StringFlag{
			Name:        "hook-dir",
			Usage:       "the host's `DIR` for the hook's program. A pool with memlock or networks needs this option",
			Destination: &f.hookDir,
			Validator:   checkAbsolute,
		},
		&cli.StringFlag{
			Name:        "http-address",
			Usage:       "serve /metrics, /healthz and /readyz on this `HOST:PORT`",
			Destination: &f.httpAddress,
		},
		&cli.StringFlag{
			Name:        "probe-socket",
			Usage:       "the `PATH` of the Unix socket on which the plugin answers the probe command",
			Destination: &f.probeSocket,
		},
		&cli.StringFlag{
			Name:        "node-name",
			Usage:       "the `NAME` of this node's Node object",
			Destination: &f.nodeName,
		},
		&cli.StringFlag{
			Name:        "kubeconfig",
			Usage:       "the kubeconfig `FILE`. Inside a pod, the default is the pod's service account",
			Destination: &f.kubeconfig,
		},
		&cli.BoolFlag{
			Name:        "report-to-node",
			Usage:       "set the Node conditions RDMAHealthy and RDMAConfigOK, and record Events",
			Destination: &f.reportToNode,
		},
		f.logLevel.define("log-level", "the lowest level that is logged", "info", "debug", "warn", "error"),
		f.logFormat.define("log-format", "the format of the log", formatText, formatJSON),
	}
}

// daemonFlagNames returns the names of all of the daemon's flags.
func daemonFlagNames() []string {
	var names []string
	for _, flag := range new(flags).define() {
		names = append(names, flag.Names()[0])
	}
	return names
}

// readVariables sets each named flag from its environment variable, unless the flag is on the
// command line. An empty variable counts as unset, because templates leave unused variables empty.
//
// A command names only the flags that it uses, so that a bad value in another variable cannot stop it.
func readVariables(command *cli.Command, flagNames []string) error {
	for _, flag := range flagNames {
		variable := strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
		value := os.Getenv(variable)
		if value == "" || command.IsSet(flag) {
			continue
		}
		if err := command.Set(flag, value); err != nil {
			return fmt.Errorf("the variable %s is %s: %w", variable, wording.Quote(value), err)
		}
	}
	return nil
}

// checkForDaemon returns an error for each value with which the daemon cannot start.
func (f *flags) checkForDaemon() error {
	err := errors.Join(
		f.registration.check(),
		f.logLevel.check(),
		f.logFormat.check(),
		checkHTTPAddress(f.httpAddress),
		checkFolder(f.hostRoot),
	)
	if err != nil {
		return err
	}
	if f.reportToNode && f.nodeName == "" {
		return errors.New("--report-to-node needs the node's name: set --node-name or NODE_NAME")
	}
	return nil
}

func checkExists(path string) error {
	_, err := os.Stat(path)
	return err
}

// checkAbsolute accepts an absolute path, or none.
func checkAbsolute(path string) error {
	if path != "" && !filepath.IsAbs(path) {
		return errors.New("write an absolute path of the host")
	}
	return nil
}

// checkFolder checks --host-root for the commands that cannot read a snapshot's archive.
func checkFolder(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return errors.New(path + " is not a folder: only explain can read a snapshot's tar.gz")
	}
	return nil
}

func isFolder(path string) bool { return checkFolder(path) == nil }

// checkHTTPAddress accepts HOST:PORT with a numeric port, or no address.
func checkHTTPAddress(address string) error {
	if address == "" {
		return nil
	}
	_, port, _ := net.SplitHostPort(address) // a malformed address gives an empty port
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("--http-address is %q: write HOST:PORT, or :PORT for every address", address)
	}
	return nil
}
