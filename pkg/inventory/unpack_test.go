package inventory

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func fileEntry(name string, size int64) tar.Header {
	return tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size}
}

func folderEntry(name string) tar.Header { return tar.Header{Typeflag: tar.TypeDir, Name: name} }

func linkEntry(name, target string) tar.Header {
	return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
}

// tarOf returns an archive in which each file is filled with the letter x.
func tarOf(tb testing.TB, headers ...tar.Header) []byte {
	tb.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, header := range headers {
		rig.Must(tb, w.WriteHeader(&header))
		if header.Typeflag == tar.TypeReg {
			_, err := w.Write(bytes.Repeat([]byte("x"), int(header.Size)))
			rig.Must(tb, err)
		}
	}
	rig.Must(tb, w.Close())
	return archive.Bytes()
}

func gzipped(tb testing.TB, data []byte) *bytes.Buffer {
	tb.Helper()
	var packed bytes.Buffer
	w, err := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	rig.Must(tb, err)
	_, err = w.Write(data)
	rig.Must(tb, errors.Join(err, w.Close()))
	return &packed
}

// usage returns the number of entries below dir, and the bytes in its files.
func usage(t *testing.T, dir string) (entries int, size int64) {
	t.Helper()
	rig.Must(t, filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if err != nil || name == dir {
			return err
		}
		entries++
		if info.Mode().IsRegular() {
			size += info.Size()
		}
		return nil
	}))
	return entries, size
}

func pathWithLevels(levels int) string { return strings.Repeat("d/", levels-1) + "f" }

func pathWithBytes(n int) string {
	folders := strings.Repeat(strings.Repeat("d", 99)+"/", (n-1)/100)
	return folders + strings.Repeat("f", n-len(folders))
}

func TestUnpackWritesFilesFoldersAndLinks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	archive := tarOf(t,
		folderEntry("./"),
		linkEntry("./sys/class/a", "../devices/a"),
		fileEntry("./sys/devices/a/file", 3),
		folderEntry("./sys/devices/"),
		folderEntry("./sys/empty/"),
		linkEntry("./sys/up", ".."),
		fileEntry(pathWithLevels(maxPathLevels), 0),
		fileEntry(pathWithBytes(maxPathBytes), 0),
		linkEntry("far", pathWithBytes(maxPathBytes)),
		fileEntry("largest", fileMiB*hostfs.MiB),
	)
	rig.Must(t, Unpack(gzipped(t, archive), dir))

	content, err := os.ReadFile(dir + "/sys/class/a/file")
	if err != nil || string(content) != "xxx" {
		t.Errorf("the file behind the link has %q: %v", content, err)
	}
	if info, err := os.Stat(dir + "/sys/empty"); err != nil || !info.IsDir() {
		t.Errorf("the empty folder is missing: %v", err)
	}
}

func TestUnpackRefusesABadEntryBeforeItMakesAnything(t *testing.T) {
	t.Parallel()
	const foreign = "only files, folders, and links to its own entries"
	for _, c := range []struct {
		name  string
		entry tar.Header
		want  string
	}{
		{name: "one level too deep", entry: fileEntry(pathWithLevels(maxPathLevels+1), 0), want: "limit of 64 levels"},
		{name: "30,000 levels deep", entry: folderEntry(pathWithLevels(30_000)), want: "limit of 64 levels"},
		{name: "a long path", entry: fileEntry(pathWithBytes(maxPathBytes+1), 0), want: "limit of 1024 bytes"},
		{name: "a long target", entry: linkEntry("a/b", pathWithBytes(maxPathBytes+1)), want: "limit of 1024 bytes"},
		{name: "a large file", entry: fileEntry("a/b", fileMiB*hostfs.MiB+1), want: "limit of 16 MiB"},
		{
			name:  "a folder with a negative size",
			entry: tar.Header{Typeflag: tar.TypeDir, Name: "a/b", Size: -1 << 40},
			want:  "limit of 16 MiB",
		},
		{name: "a path above the root", entry: fileEntry("a/../../b", 0), want: "leads out of the snapshot"},
		{name: "an absolute path", entry: fileEntry("/a/b", 0), want: "leads out of the snapshot"},
		{name: "an absolute link", entry: linkEntry("a/b", "/sys"), want: foreign},
		{name: "a link above the root", entry: linkEntry("a/b", "../.."), want: foreign},
		{name: "a link that goes up after a name", entry: linkEntry("a/b", "../c/d/.."), want: foreign},
		{name: "a hard link", entry: tar.Header{Typeflag: tar.TypeLink, Name: "a/b", Linkname: "c"}, want: foreign},
		{name: "a pipe", entry: tar.Header{Typeflag: tar.TypeFifo, Name: "a/b"}, want: foreign},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			err := Unpack(gzipped(t, tarOf(t, c.entry)), dir)
			expectError(t, err, c.want)
			if length := len(fmt.Sprint(err)); length > 300 {
				t.Errorf("the message has %d bytes", length)
			}
			if entries, _ := usage(t, dir); entries != 0 {
				t.Errorf("it has made %d entries", entries)
			}
		})
	}
}

func TestUnpackWritesNothingThroughALink(t *testing.T) {
	for name, entry := range map[string]tar.Header{
		"a file below the link":   fileEntry("link/file", 1),
		"a folder below the link": folderEntry("link/a/b"),
		"a link below the link":   linkEntry("link/up", ".."),
		"a file at the link":      fileEntry("link", 1),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			archive := tarOf(t, folderEntry("real"), linkEntry("link", "real"), entry)
			expectError(t, Unpack(gzipped(t, archive), dir), "goes through a link")
			if entries, _ := usage(t, dir); entries != 2 {
				t.Errorf("there are %d entries, want only the folder and the link", entries)
			}
		})
	}
}

func TestUnpackKeepsToTheLimitsOnTheWholeArchive(t *testing.T) {
	t.Parallel()
	const pastLimit = "it is past the limit of 1 MiB or 4 entries"
	limits := totals{mib: 1, entries: 4}
	withComment := folderEntry("a")
	withComment.PAXRecords = map[string]string{"comment": strings.Repeat("x", hostfs.MiB/2)}
	padded := func(size int) []byte {
		archive := tarOf(t, fileEntry("a", 1))
		return append(archive, make([]byte, size-len(archive))...)
	}
	for _, c := range []struct {
		name    string
		archive []byte
		want    string
	}{
		{name: "entries at the limit", archive: tarOf(t, fileEntry("a/b/c", 1), fileEntry("a/b/d", 1))},
		{name: "bytes at the limit", archive: padded(hostfs.MiB)},
		{name: "holes at the limit", archive: sparseTar(t, 2, hostfs.MiB/2)},
		{name: "too many entries", archive: tarOf(t, slices.Repeat([]tar.Header{folderEntry("a")}, 5)...), want: pastLimit},
		{name: "too many implied folders", archive: tarOf(t, fileEntry("a/b/c/d/e/f", 0)), want: pastLimit},
		{name: "too much content", archive: tarOf(t, fileEntry("a", 600_000), fileEntry("b", 600_000)), want: pastLimit},
		{name: "the limit within a file", archive: tarOf(t, fileEntry("a", hostfs.MiB)), want: pastLimit},
		{name: "too much in headers", archive: tarOf(t, withComment, withComment), want: pastLimit},
		{name: "too much after the end", archive: padded(hostfs.MiB + 1), want: pastLimit},
		{name: "too much in holes", archive: sparseTar(t, 3, hostfs.MiB/2), want: pastLimit},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			expectError(t, unpack(gzipped(t, c.archive), dir, limits), c.want)
			if entries, size := usage(t, dir); entries > limits.entries || size > hostfs.MiB {
				t.Errorf("it has written %d entries and %d bytes", entries, size)
			}
		})
	}
}

// sparseTar returns a small archive of files that are all holes. Go's own writer cannot make one.
func sparseTar(t *testing.T, files int, size int64) []byte {
	t.Helper()
	dir := t.TempDir()
	for i := range files {
		file := fmt.Sprint(dir, "/", i)
		rig.Must(t, errors.Join(os.WriteFile(file, nil, 0o644), os.Truncate(file, size)))
	}
	archive, err := exec.CommandContext(t.Context(), "tar", "-cC", dir, "--sparse", "--format=posix", ".").Output()
	rig.Must(t, err)
	return archive
}

func TestUnpackRefusesADamagedArchive(t *testing.T) {
	sound := tarOf(t, fileEntry("a", 2000))
	wrongChecksum := gzipped(t, sound)
	const trailerSize = 8 // gzip ends with the checksum and the length
	wrongChecksum.Bytes()[wrongChecksum.Len()-trailerSize]++
	for _, c := range []struct {
		name  string
		input *bytes.Buffer
		want  string
	}{
		{name: "not compressed", input: bytes.NewBuffer(sound), want: "it is not a snapshot"},
		{name: "not a tar archive", input: gzipped(t, bytes.Repeat([]byte("x"), 2000)), want: "invalid tar header"},
		{name: "cut off in a file", input: gzipped(t, sound[:1000]), want: `"a": unexpected EOF`},
		{name: "a wrong checksum", input: wrongChecksum, want: "invalid checksum"},
		{name: "a file as a folder", input: gzipped(t, tarOf(t, fileEntry("a", 0), fileEntry("a/b", 0))), want: `"a/b": `},
	} {
		t.Run(c.name, func(t *testing.T) { expectError(t, Unpack(c.input, t.TempDir()), c.want) })
	}
}

// The input is the tar archive, since the checksum of gzip would hide it from the fuzzer.
func FuzzUnpack(f *testing.F) {
	f.Add(tarOf(f, linkEntry("sys/class/a", "../b"), fileEntry("sys/b/file", 0)))
	f.Add(tarOf(f, fileEntry("../outside", 0)))
	f.Add(tarOf(f, linkEntry("up", ".."), fileEntry("up/outside", 0)))
	f.Add(tarOf(f, linkEntry("a/b", ".."), linkEntry("a/b/up", ".."), fileEntry("up/outside", 0)))
	f.Fuzz(func(t *testing.T, archive []byte) {
		dir := t.TempDir()
		rig.Must(t, os.Mkdir(dir+"/root", 0o755))
		_ = Unpack(gzipped(t, archive), dir+"/root")
		if entries, _ := os.ReadDir(dir); len(entries) != 1 {
			t.Error("it has written outside its folder:", entries)
		}
	})
}
