// Package disk gives tests a disk that they can fill, and damages a NATS server's files.
package disk

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// Blocks returns the block files of a stream under a server's store folder.
func Blocks(t testing.TB, storeDir, stream string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(storeDir, "jetstream", "*", "streams", stream, "msgs", "*.blk"))
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

// Flip changes one bit in the middle of the first place where a stream's blocks hold text.
func Flip(t testing.TB, storeDir, stream, text string) {
	t.Helper()
	for _, path := range Blocks(t, storeDir, stream) {
		content := read(t, path)
		if at := bytes.Index(content, []byte(text)); at >= 0 {
			at += len(text) / 2
			Overwrite(t, path, at, []byte{content[at] ^ 1})
			return
		}
	}
	t.Fatalf("no block of stream %s holds %q", stream, text)
}

// Zero overwrites 4 KiB in the middle of a stream's first block, as a bad sector would.
func Zero(t testing.TB, storeDir, stream string) {
	t.Helper()
	path := Blocks(t, storeDir, stream)[0]
	size := len(read(t, path))
	Overwrite(t, path, size/2, make([]byte, min(4<<10, size-size/2)))
}

// Overwrite changes part of a file in place.
func Overwrite(t testing.TB, path string, offset int, content []byte) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteAt(content, int64(offset)); err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}
