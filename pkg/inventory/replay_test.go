package inventory

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// The input is the tar archive, since the checksum of gzip would hide it from the fuzzer.
func FuzzUnpack(f *testing.F) {
	for _, headers := range [][]tar.Header{
		{{Name: "sys/class/a", Typeflag: tar.TypeSymlink, Linkname: "../b"}, {Name: "sys/b/file"}},
		{{Name: "../outside"}},
		{{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."}, {Name: "up/outside"}},
		{{Name: "a/b", Typeflag: tar.TypeSymlink, Linkname: ".."}, {Name: "a/b/up", Typeflag: tar.TypeSymlink, Linkname: ".."}, {Name: "up/outside"}},
	} {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for _, header := range headers {
			rig.Must(f, w.WriteHeader(&header))
		}
		rig.Must(f, w.Close())
		f.Add(archive.Bytes())
	}
	f.Fuzz(func(t *testing.T, archive []byte) {
		var packed bytes.Buffer
		w, dir := gzip.NewWriter(&packed), t.TempDir()
		_, err := w.Write(archive)
		rig.Must(t, errors.Join(err, w.Close(), os.Mkdir(dir+"/root", 0o755)))
		_ = Unpack(&packed, dir+"/root")
		if entries, _ := os.ReadDir(dir); len(entries) != 1 {
			t.Error("it has written outside its folder:", entries)
		}
	})
}
