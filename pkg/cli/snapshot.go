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

func (f *flags) snapshotCommand() command {
	return command{uses: []string{"host-root"}, example: "node.tar.gz", maxArgs: 1, Command: &cli.Command{
		Name:      "snapshot",
		Usage:     "archive what discovery reads, as a tar.gz in a new FILE or on standard output",
		ArgsUsage: "[FILE]",
		Action:    f.snapshot,
	}}
}

func (f *flags) snapshot(_ context.Context, command *cli.Command) error {
	if err := isFolder(f.hostRoot); err != nil {
		return err
	}
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	host, err := inventory.Archive(compressor, f.hostRoot)
	if err = errors.Join(err, compressor.Close()); err != nil {
		return err
	}
	out, err := snapshotFile(command.Args().First())
	if err != nil {
		return err
	}
	_, err = archive.WriteTo(out)
	if err = errors.Join(err, out.Close()); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "RDMA devices archived: %d. Replay with explain --host-root.\n", len(host.Devices))
	return nil
}

func snapshotFile(path string) (*os.File, error) {
	if path != "" && path != "-" {
		return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	}
	if _, err := unix.IoctlGetTermios(int(os.Stdout.Fd()), unix.TCGETS); err == nil {
		return nil, errors.New("a terminal would garble the archive: name a file, or redirect the output and leave out kubectl's -t")
	}
	return os.Stdout, nil
}
