package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"
)

// execJob is what exec adds to a job's start, with GID tables of the size that mlx5 has. The job
// is "version", whose own time is taken off. It has no ibv_devinfo, which would ask the firmware.
func execJob(b *bench) ([]float64, error) {
	const tableSize = 255
	for i := range 8 {
		name := fmt.Sprint("mlx5_", i)
		port := b.host.Dir(name) + "/ports/1"
		b.host.Write(port+"/link_layer", "Ethernet")
		for index := range tableSize {
			b.host.Write(fmt.Sprint(port, "/gids/", index), "0000:0000:0000:0000:0000:0000:0000:0000")
		}
		b.host.SetGID(name, 2, "127.0.0.1", "lo")
	}
	timeOf := func(args ...string) (time.Duration, error) {
		began := time.Now()
		output, err := exec.CommandContext(context.Background(), b.binary, args...).CombinedOutput()
		if err != nil {
			err = fmt.Errorf("%w: %s", err, output)
		}
		return time.Since(began), err
	}
	alone, err := timeOf("version")
	wrapped, failure := timeOf("exec", "--preset", "nccl,ucx", "--expect-devices", "8", "--", b.binary, "version")
	return milliseconds(wrapped - alone), errors.Join(err, failure)
}
