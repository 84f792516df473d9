package embedded

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// manifestFile exists only between a clean stop and the next start.
const manifestFile = "stopped.json"

// A manifest lists the streams' blocks and indexes, by their paths within the data folder.
type manifest map[string]fileState

type fileState struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
}

func listFiles(dir string) manifest {
	files := manifest{}
	paths, _ := fs.Glob(os.DirFS(dir), streamsDir+"/*/msgs/*") // the pattern is valid
	for _, path := range paths {
		if info, err := os.Stat(filepath.Join(dir, path)); err == nil {
			files[filepath.FromSlash(path)] = fileState{Size: info.Size(), Modified: info.ModTime().UnixNano()}
		}
	}
	return files
}

func (m manifest) blocks() []blockFile {
	var blocks []blockFile
	highest := map[string]int{}
	for _, path := range slices.Sorted(maps.Keys(m)) {
		if file, ok := blockAt(path); ok {
			blocks = append(blocks, file)
			highest[file.stream] = max(highest[file.stream], file.index)
		}
	}
	for i, file := range blocks {
		blocks[i].last = file.index == highest[file.stream]
	}
	return blocks
}

// leaveManifest may fail, as on a full disk. The next start then reads every block.
func leaveManifest(dir string) {
	content, _ := json.Marshal(listFiles(dir)) // strings and numbers
	_ = os.WriteFile(filepath.Join(dir, manifestFile), content, 0o600)
}

// takeManifest reads and removes the manifest. It returns nil if the last stop was not clean.
func takeManifest(dir string) manifest {
	path := filepath.Join(dir, manifestFile)
	content, err := os.ReadFile(path)
	var files manifest
	if err != nil || os.Remove(path) != nil || json.Unmarshal(content, &files) != nil {
		return nil
	}
	return files
}
