// Package audit keeps who did what. Every node holds the whole trail, and it needs no active and no quorum.
//
// Only the run of a node that wrote an entry changes it, and it numbers each version.
// So two trails merge without conflict, and a number for each run says what a node has.
package audit

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warrenmq/warren/agent/control"
)

const (
	// Refusals have room of their own, so that strangers cannot push out what was done.
	maxActs, maxRefusals = 10_000, 2_000
	// slack spares a sort for each entry.
	slack = 200

	maxTextBytes = 255
	maxDetails   = 12

	// Like refusals within repeatWindow are counted in one entry. So are all beyond maxRefusalsInWindow.
	repeatWindow        = time.Minute
	maxRefusalsInWindow = 100
)

// ID names an entry by the run that wrote it, and the number of its first version.
type ID struct {
	Run   string `json:"run"`
	First uint64 `json:"first"`
}

// record is one version of an entry.
type record struct {
	ID
	Number uint64             `json:"number"`
	Entry  control.AuditEntry `json:"entry"`
}

func (r record) isRefusal() bool { return r.Entry.Outcome == control.OutcomeRefused }

// marks are the highest numbers of each run. A trail has had all below them.
type marks map[string]uint64

// Trail is safe for concurrent use.
type Trail struct {
	run string

	mu      sync.Mutex
	records map[ID]record
	marks   marks
	// untilTrim counts down with each record.
	untilTrim int
	window    time.Time
	repeats   map[likeness]ID
	file      file
}

type likeness struct {
	user, source, action string
	via                  control.Via
}

func newTrail() *Trail {
	return &Trail{run: rand.Text()[:12], records: map[ID]record{}, marks: marks{}}
}

// Begin adds an entry whose outcome is not known yet, and returns it as it is kept.
func (t *Trail) Begin(entry control.AuditEntry) (ID, control.AuditEntry) {
	entry = bounded(entry)
	entry.Outcome = control.OutcomeUnknown
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.write(ID{}, entry), entry
}

// Conclude gives an entry its outcome.
func (t *Trail) Conclude(id ID, outcome control.Outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r, kept := t.records[id]; kept {
		r.Entry.Outcome = outcome
		t.write(id, r.Entry)
	}
}

// Refuse adds a refusal, or counts it in an earlier entry. It returns a new entry as it is kept.
func (t *Trail) Refuse(entry control.AuditEntry) (kept control.AuditEntry, isNew bool) {
	entry = bounded(entry)
	entry.Outcome = control.OutcomeRefused
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.repeats == nil || entry.At.Sub(t.window).Abs() >= repeatWindow {
		t.window, t.repeats = entry.At, map[likeness]ID{}
	}
	like := likeness{entry.User, entry.Source, entry.Action, entry.Via}
	if _, known := t.repeats[like]; !known && len(t.repeats) >= maxRefusalsInWindow {
		like, entry = likeness{}, control.AuditEntry{At: entry.At, Node: entry.Node, Action: "too many to list", Outcome: entry.Outcome}
	}
	if earlier, found := t.records[t.repeats[like]]; found {
		earlier.Entry.Repeats++
		t.write(earlier.ID, earlier.Entry)
		return entry, false
	}
	t.repeats[like] = t.write(ID{}, entry)
	return entry, true
}

// write takes the zero ID for a new entry.
func (t *Trail) write(id ID, entry control.AuditEntry) ID {
	number := t.marks[t.run] + 1
	id = cmp.Or(id, ID{t.run, number})
	t.take(record{id, number, entry})
	return id
}

func (t *Trail) take(r record) {
	t.marks[r.Run] = max(t.marks[r.Run], r.Number)
	if t.records[r.ID].Number >= r.Number {
		return
	}
	t.records[r.ID] = r
	t.file.note(r.ID)
	if t.untilTrim--; t.untilTrim < 0 && len(t.records) > min(maxActs, maxRefusals) {
		t.trim()
	}
}

// trim returns what is left, the oldest first.
func (t *Trail) trim() []record {
	all := slices.SortedFunc(maps.Values(t.records), func(a, b record) int {
		if order := a.Entry.At.Compare(b.Entry.At); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.First, b.First))
	})
	room := map[bool]int{false: maxActs, true: maxRefusals}
	for _, r := range byClaim(all) {
		if room[r.isRefusal()]--; room[r.isRefusal()] < 0 {
			delete(t.records, r.ID)
			delete(t.file.unwritten, r.ID)
		}
	}
	t.untilTrim = slack
	return slices.DeleteFunc(all, func(r record) bool { return t.records[r.ID].Number == 0 })
}

// byClaim puts every user's latest record first, then every user's last but one, and so on. So a busy user
// pushes out only their own. What misses the cut in a part of the trail misses it in the whole, so nodes agree.
func byClaim(oldestFirst []record) []*record {
	type owner struct {
		user    string
		refused bool
	}
	var rounds [][]*record
	counts := map[owner]int{}
	for i, r := range slices.Backward(oldestFirst) {
		o := owner{r.Entry.User, r.isRefusal()}
		if counts[o] == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[counts[o]] = append(rounds[counts[o]], &oldestFirst[i])
		counts[o]++
	}
	return slices.Concat(rounds...)
}

// Entries lists them all, the oldest first.
func (t *Trail) Entries() []control.AuditEntry {
	t.mu.Lock()
	defer t.mu.Unlock()
	entries := make([]control.AuditEntry, 0, len(t.records))
	for _, r := range t.trim() {
		entries = append(entries, r.Entry)
	}
	return entries
}

func bounded(entry control.AuditEntry) control.AuditEntry {
	details := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(entry.Details)) {
		if len(details) < maxDetails {
			details[clip(name)] = clip(entry.Details[name])
		}
	}
	entry.At, entry.User, entry.Details = entry.At.UTC().Truncate(time.Microsecond), clip(entry.User), details
	return entry
}

func clip(text string) string {
	if len(text) > maxTextBytes {
		text = text[:maxTextBytes] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func byNumber(a, b record) int { return cmp.Compare(a.Number, b.Number) }
