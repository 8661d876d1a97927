package mutants

import "testing"

const (
	protocol = "replicate/internal/protocol/"
	primary  = protocol + "primary.go"
	replica  = protocol + "replica.go"
	takeover = protocol + "takeover.go"
	insync   = protocol + "insync.go"
	outline  = protocol + "outline.go"
	rest     = protocol + "rest.go"
	history  = "replicate/internal/block/history.go"
)

func TestProtocol(t *testing.T) {
	ofProtocol.catches(t, []mutant{
		broken("rule 1: commit what was only sent", primary, "min(held, c.acked)", "min(held, c.sent)"),
		broken("rule 1: commit without the primary's own sync", primary, "held, round := log.synced,", "held, round := log.End,"),
		broken("rule 1: commit without a member whose link is down", primary, "if c == nil {\n\t\t\treturn", "if c == nil {\n\t\t\tcontinue"),
		broken("rule 1: acknowledge before the sync", replica, "held := min(r.matched, log.synced)", "held := r.matched"),
		broken("rule 1: never sync a block", "replicate/internal/journal/append.go", "err := j.tail.Sync()", "err := error(nil)"),
		broken("rule 1: reply without a round", primary, "min(round, c.round)", "round"),

		broken("rule 2: take over in the same epoch", protocol+"record.go", "= r.Serial+1, r.Epoch+1, by", "= r.Serial+1, max(r.Epoch, 1), by"),
		broken("rule 2: drop the old primary despite min_copies", protocol+"record.go", " && len(r.InSync) > r.MinCopies", ""),
		broken("rule 2: collect no promises", takeover, "t.waiting = p.awaitedPromise()", `t.waiting = ""`),
		broken("rule 2: keep the own log though a better one is known", takeover, "theirs.Outranks(top.History)", "short && theirs.Outranks(top.History)"),
		broken("rule 2: rank logs by length alone", history, "cmp.Compare(h.LastEpoch(), other.LastEpoch()), ", ""),
		broken("rule 2: trust a disk that has just restarted", takeover, "case waited < m.options.RestartWait:", "case false:"),
		broken("rule 2: commit inherited blocks before the epoch's first", primary, "held < p.first || ", ""),
		broken("rule 2: serve before the epoch's first commit", protocol+"status.go", " && m.log.committed >= p.first", ""),

		broken("rule 3: obey a lower epoch", replica, "; message.Epoch < newest {", "; false {"),
		broken("rule 3: keep promises in memory", protocol+"log.go", "m.write(journal.Write{Promise: epoch})", ""),
		broken("rule 3: promise before that is stored", replica, "r.owesPromise && log.allStored()", "r.owesPromise"),
		broken("rule 3: lead before the own promise is stored", takeover, "if !log.allStored() {", "if false {"),
		broken("rule 3: compare logs by number alone", protocol+"shipping.go", "common := log.Common(theirs.History)", "common := min(log.End, theirs.End)"),
		{"rule 3: cut a committed block", []edit{
			{protocol + "shipping.go", "if !theirs.knownCommit(", "if false && !theirs.knownCommit("},
			{protocol + "splice.go", "revokes := shared < log.committed ||", "revokes := log.predates(forcedAt) && shared < log.committed ||"},
		}},

		broken("rule 4: stop waiting for a member before the swap", primary, "sets[1] = p.swap.Next.InSync", "sets[0] = p.swap.Next.InSync"),
		broken("rule 4: stop waiting for a member that is unfit", primary, "member != p.m.self && !yield", "member != p.m.self && p.troubleWith(member) == fit && !yield"),
		broken("rule 4: admit a copy that lacks committed blocks", insync, "c.joining && c.acked >= max(p.m.log.committed, p.first)", "c.joining"),
		broken("rule 4: admit a copy that lacks inherited blocks", insync, "c.acked >= max(p.m.log.committed, p.first)", "c.acked >= p.m.log.committed"),
		broken("rule 4: wait for a joiner only after the swap", primary, "func (p *primary) awaited(yield func(Member) bool) {", `func (p *primary) awaited(yield func(Member) bool) {
			for _, member := range p.record.InSync {
				if member != p.m.self && !yield(member) {
					return
				}
			}
			return`),
		{"rule 4: keep a member whose disk hangs", []edit{{insync, "case p.stalled(c):", "case false:"}, {insync, "return slow", "return fit"}}},

		broken("rule 5: take an unchanged record for a failed swap", primary, "record.Serial <= p.record.Serial", "record.Serial < p.record.Serial"),
		broken("rule 5: give a swap up when it times out", primary, "p.m.out.Swap = p.swap", "p.swap = nil"),
		broken("rule 5: never repeat a swap", primary, "p.m.out.Swap = p.swap", ""),
		broken("rule 5: wait for the old set alone", primary, "sets[1] = p.swap.Next.InSync", ""),
		broken("rule 5: start another swap while one is open", insync, "if p.swap != nil {\n\t\treturn", "if false {\n\t\treturn"),
		broken("rule 5: lead on in another's epoch", primary, "case record.Epoch != p.record.Epoch:", "case false:"),

		broken("rest: with a block that is uncommitted", rest, "\tlog := &p.m.log\n", "\tlog := &p.m.log\n\tif p.m.options.MayRest && p.takeover == nil && log.committed < log.End {\n\t\treturn true\n\t}\n"),
		broken("rest: before the copies know the commit point", rest, " || c.told < log.End", ""),

		{"trims: lead on a log that lacks its anchor", []edit{
			{outline, "return o.End < o.Base.Anchor", "return false"},
			{outline, "if committed <= o.Base.Anchor {", "if false {"},
		}},
		broken("trims: follow a log from before its base", outline, " && o.Common(source.History)+1 >= source.Base.First", ""),
	})
}
