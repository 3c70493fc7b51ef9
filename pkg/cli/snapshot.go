package cli

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v3"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
)

func (a *app) snapshotCommand() subcommand {
	return subcommand{
		Command: &cli.Command{
			Name:      "snapshot",
			Usage:     "save the node's RDMA hardware as a tar.gz that explain can read, in a new FILE or on standard output",
			ArgsUsage: "[FILE]",
			Action:    a.snapshot,
		},
		daemonFlags: []string{"host-root"},
		example:     "node.tar.gz",
		maxArgs:     1,
	}
}

// snapshot makes the whole archive in memory first, so that a failed scan leaves no file.
func (a *app) snapshot(_ context.Context, command *cli.Command) error {
	if err := checkFolder(a.hostRoot); err != nil {
		return err
	}
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	host, archiveErr := inventory.Archive(compressor, a.hostRoot)
	closeErr := compressor.Close()
	if err := errors.Join(archiveErr, closeErr); err != nil {
		return err
	}
	if err := writeArchive(command.Args().First(), archive.Bytes()); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "RDMA devices archived: %d. Replay with explain --host-root.\n", len(host.Devices))
	return nil
}

func writeArchive(path string, archive []byte) error {
	out, err := openArchiveOutput(path)
	if err != nil {
		return err
	}
	_, writeErr := out.Write(archive)
	closeErr := out.Close()
	return errors.Join(writeErr, closeErr)
}

// openArchiveOutput creates a file, and never replaces one. For no path or "-", it returns standard output.
func openArchiveOutput(path string) (*os.File, error) {
	namesFile := path != "" && path != "-"
	if namesFile {
		return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	}
	if isTerminal(os.Stdout) {
		return nil, errors.New("a terminal cannot show the archive: " +
			"name a file, or redirect the output and leave out kubectl's -t")
	}
	return os.Stdout, nil
}

func isTerminal(file *os.File) bool {
	_, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS)
	return err == nil
}
