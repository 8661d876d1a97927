package mutants

import "testing"

const (
	move = "broker/internal/move/move.go"
	plan = "broker/internal/plan/"
)

func TestMoves(t *testing.T) {
	ofMoves.catches(t, []mutant{
		broken("leave out what came during the bulk", move, "if _, err := c.pass(); err != nil {", "if err := error(nil); err != nil {"),
		broken("pass over a message that a sweep has moved", move, "if err != nil || !kept {", "if err != nil || !kept || now != item.Ref {"),
		broken("let home trim a body that is half copied", move, "defer c.Target.Hold()()", ""),
		broken("keep what was consumed during the copy", store+"catchup.go", "if from < kept.From {", "if false {"),
		broken("leave the receipts behind", store+"catchup.go", "slices.AppendSeq(entries, x.streamEntries)", "entries"),
	})
}

func TestPlacement(t *testing.T) {
	ofPlacement.catches(t, []mutant{
		broken("remove a copy before its replacement is in sync", plan+"copies.go", "return spare || name", "return spare && false || name"),
		broken("force without being asked", plan+"master.go", `case forces && !awaited && stale != "":`, `case !awaited && stale != "":`),
		broken("take a new disk for a member", plan+"cluster.go", "n.Presence == Up && n.Member == member {", "n.Presence == Up && n.Node == member.Node {"),
		broken("take an awaited member for a lost one", plan+"master.go", "m.Life == 0 || awaited ||", "m.Life == 0 || awaited && false ||"),
		broken("keep an epoch from before home was forced", plan+"master.go", "case c.displaced(m):", "case false:"),
		broken("hand over to nobody on standby", plan+"master.go", "if slices.Contains(members, m.Successor) {", "if slices.Contains(members, m.Successor) && c.mayLead(c.Node(m.Successor)) {"),
	})
}
