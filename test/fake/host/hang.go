package host

import (
	"os"
	"path"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Hang makes each read of a file block, as stuck firmware does, until release is called.
// It uses a pipe, which works because discovery opens files in blocking mode.
func (h *Host) Hang(file string) (release func()) {
	content, _ := os.ReadFile(h.Path(file)) // it may be broken already
	draft := h.Path(path.Dir(file) + "/.pipe")
	must(unix.Mkfifo(draft, 0o644))
	pipe, err := os.OpenFile(draft, os.O_RDWR, 0)
	must(err)
	h.replace(draft, file)
	return sync.OnceFunc(func() {
		if info, err := os.Lstat(h.Path(file)); err == nil && info.Mode().Type() == os.ModeNamedPipe {
			must(os.WriteFile(draft, content, 0o644))
			h.replace(draft, file)
		}
		time.Sleep(20 * time.Millisecond) // for a reader that has found the pipe, and not yet opened it
		_, _ = pipe.Write(content)
		must(pipe.Close())
	})
}

func (h *Host) replace(draft, file string) {
	if os.Rename(draft, h.Path(file)) != nil { // a broken file is a folder
		h.Delete(file)
		must(os.Rename(draft, h.Path(file)))
	}
}
