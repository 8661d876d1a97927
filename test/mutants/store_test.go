package mutants

import "testing"

const (
	store  = "broker/internal/store/"
	sweep  = "broker/internal/sweep/sweep.go"
	replay = "broker/internal/replay/replay.go"
)

func TestStore(t *testing.T) {
	ofCluster.catches(t, []mutant{
		broken("trim a block that has a live message", sweep, "min(s.Store.Oldest(), ", "min(s.Store.Oldest()+1, "),
		broken("trim the pieces of an upload", sweep, "s.oldestUpload(), s.Host.Hold()", "s.Host.Hold()"),
		broken("trim what an entry on its way needs", sweep, ", s.Host.Hold())", ")"),
		broken("trim what a delivery is reading", sweep, "s.Volume.Trim(base, keep...)", "s.Volume.Trim(base)"),
		broken("go on using places that are trimmed", sweep, "s.Host.Invalidate(t.First)", ""),
		broken("copy an upload round and round", sweep, "m.live += int64(", "_ = int64("),
		broken("move a message that has gone", store+"placement.go", "lane.has(target.Seq) {", "lane != &unusedLane {"),
		broken("forget a message's chunks in its age", store+"message.go", "return r.Block - uint64(r.Reach)", "return r.Block"),
		broken("leave the marks out of a snapshot", store+"snapshot.go", "b.number(uint64(l.marked))", "b.number(0)"),
		broken("cut a full page short in a snapshot", store+"lane.go", "spans[n-1].To = p.end()", "spans[n-1].To = p.end() - 1"),
		broken("apply a torn group", store+"apply.go", "if len(payload) == 0 {", "if len(payload) == 0 && s.commit(s.group) == nil {"),
		broken("leave a torn group open", store+"apply.go", "if len(payload) == 0 {", "if false {"),
		broken("save a checkpoint in the middle of a group", store+"checkpoint_save.go", "s.InGroup() || ", ""),
		broken("leave a dropped page's slots on the shelf", store+"pager.go", ", g.changes[p.key(slotsPrefix)] = nil, nil", " = nil"),
		broken("believe a page whose checksum is wrong", store+"pager.go", "checksum(key, encoded) != p.slotsSum", "false"),
		broken("believe the checkpoint of another log", replay, "err == nil && stamp == saved", "err == nil"),
	})
}

func TestLostBlocks(t *testing.T) {
	ofLostBlocks.catches(t, []mutant{
		broken("drop a lost message without naming it", "broker/internal/sweep/lost.go", "s.recordLoss(lost[:n])", ""),
		broken("skip a block without saying so", store+"loss.go", "s.Skipped = append(s.Skipped, blocks)", ""),
	})
}
