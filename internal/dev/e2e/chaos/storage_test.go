//go:build e2e

package chaos

import (
	"os"

	"github.com/rollcall/rollcall/internal/sim/disk"
	"github.com/rollcall/rollcall/internal/stream"
)

// fillLeadersDisk is healed as docs/storage.md says: a NATS server that once
// failed to write must be restarted.
func fillLeadersDisk(r *rig) func() {
	server := r.leader()
	server.disk.Fill()
	return func() {
		server.disk.Free()
		r.killNATS(server)()
	}
}

func damageAServer(r *rig) func() {
	server := pick(r, r.nats.servers)
	restart := r.killNATS(server)
	r.damage(server.disk.Dir)
	return restart
}

func damageEmbedded(r *rig) func() {
	restart := r.kill(r.members[0])
	r.damage(r.dataDir)
	return restart
}

// damage changes one byte of a stopped server's stream, or blanks up to 4 KiB of it.
func (r *rig) damage(store string) {
	blocks := disk.Blocks(r.t, store, stream.Events)
	if len(blocks) == 0 {
		return // just wiped
	}
	block := pick(r, blocks)
	content, err := os.ReadFile(block)
	r.must(err)
	if len(content) == 0 {
		return
	}
	at := r.random.IntN(len(content))
	flipped, blank := []byte{^content[at]}, make([]byte, min(4<<10, len(content)-at))
	disk.Overwrite(r.t, block, at, pick(r, [][]byte{flipped, blank}))
}
