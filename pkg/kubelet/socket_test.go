package kubelet

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestSocketWorksAtAnyLengthOfItsPath(t *testing.T) {
	for name, folder := range map[string]string{"short": "s", "too long for an address": strings.Repeat("l", 200)} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), folder, "s.sock")
			if _, err := Listen(path); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("without the folder, Listen returns %v", err)
			}
			rig.Must(t, os.Mkdir(filepath.Dir(path), 0o755))
			l := listen(t, path)
			rig.Must(t, Knock(t.Context(), path))
			rig.Must(t, l.Close())
			if err := Knock(t.Context(), path); !errors.Is(err, syscall.ECONNREFUSED) {
				t.Errorf("after Close the file should stay and refuse, but Knock returns %v", err)
			}
		})
	}
}

func TestOnlyAnOldSocketThatRefusesIsRemoved(t *testing.T) {
	for name, c := range map[string]struct {
		age       time.Duration
		listening bool
		wantErr   error
		wantKept  bool
	}{
		"old and listening":            {age: time.Hour, listening: true, wantKept: true},
		"new, and not listening yet":   {age: time.Second - time.Millisecond, wantErr: syscall.ECONNREFUSED, wantKept: true},
		"old and dead":                 {age: time.Second, wantErr: syscall.ECONNREFUSED},
		"dead, after the clock is set": {age: -time.Hour, wantErr: syscall.ECONNREFUSED},
	} {
		synctest.Test(t, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "s.sock")
			l := listen(t, path)
			if !c.listening {
				rig.Must(t, l.Close())
			}
			setTime(t, path, time.Now().Add(-c.age))
			err := knockOrRemove(t.Context(), path)
			if !errors.Is(err, c.wantErr) || exists(path) != c.wantKept {
				t.Errorf("%s: got %v, and the socket is kept: %t", name, err, exists(path))
			}
		})
	}
}
