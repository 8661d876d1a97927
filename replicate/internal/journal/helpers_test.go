package journal_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk"
	"github.com/warrenmq/warren/replicate/internal/disk/disktest"
	"github.com/warrenmq/warren/replicate/internal/journal"
)

// The format's sizes.
const headerBytes, frameBytes = 28, 12

var owner = journal.Owner{Cluster: "warren", Disk: "one"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// chain is a log from block 1.
type chain []block.Block

func (c chain) end() uint64 { return uint64(len(c)) }

func (c chain) lastCRC() uint32 {
	if len(c) == 0 {
		return 0
	}
	return c[len(c)-1].CRC()
}

func (c chain) history() (h block.History) {
	for _, b := range c {
		h.Add(b.Epoch())
	}
	return h
}

func (c chain) next(epoch, commit uint64, payload []byte) block.Block {
	return block.New(block.Header{Previous: c.lastCRC(), Number: c.end() + 1, Epoch: epoch, Commit: commit}, payload)
}

func (c chain) bytes() (total int64) {
	for _, b := range c {
		total += frameBytes + int64(len(b))
	}
	return total
}

// rig is a journal, and the blocks that it has been given.
type rig struct {
	testing.TB
	*journal.Journal
	dir     disk.Dir
	fake    *disktest.Dir
	options journal.Options
	found   journal.Contents
	log     chain
	epoch   uint64
}

func newRig(t testing.TB, options journal.Options) *rig {
	options.Salt = 1
	r := &rig{TB: t, fake: disktest.New(), options: options, epoch: 1}
	r.dir = r.fake
	r.reopen()
	return r
}

func newRealRig(t testing.TB, path string, options journal.Options) *rig {
	dir, err := disk.Durable(path)
	must(t, err)
	r := &rig{TB: t, dir: dir, options: options, epoch: 1}
	r.reopen()
	t.Cleanup(func() { must(t, r.Close()) })
	return r
}

// filled has a promise and eleven blocks of two epochs, in three segments. Each
// block was synced alone, so the last shows the tenth to be safe.
func filled(t *testing.T) *rig {
	r := newRig(t, journal.Options{SegmentBytes: 300})
	r.store(journal.Write{Promise: 7})
	for i := range 11 {
		r.epoch = uint64(1 + i/9)
		r.append(1, 8)
	}
	return r
}

func (r *rig) reopen() {
	r.Helper()
	if r.Journal != nil {
		must(r, r.Close())
	}
	var err error
	r.Journal, r.found, err = journal.Open(r.dir, owner, r.options)
	must(r, err)
}

func (r *rig) store(writes ...journal.Write) {
	r.Helper()
	must(r, r.Store(writes))
}

// append stores one batch. Each block calls the one before it committed.
func (r *rig) append(count, payloadBytes int) {
	r.Helper()
	var writes []journal.Write
	for range count {
		payload := bytes.Repeat(fmt.Appendf(nil, "<%06d>", len(r.log)+1), payloadBytes/8+1)
		b := r.log.next(r.epoch, r.log.end(), payload[:payloadBytes])
		r.log, writes = append(r.log, b), append(writes, journal.Write{Block: b})
	}
	r.store(writes...)
}

func (r *rig) trim(first uint64, keep ...block.Range) {
	r.Helper()
	r.store(journal.Write{Trim: &journal.Trim{Base: block.Base{First: first, Anchor: r.log.end()}, Keep: keep}})
}

func (r *rig) tidy() {
	r.Helper()
	for r.Untidy() {
		must(r, r.Tidy())
	}
}

func (r *rig) mend(numbers ...uint64) {
	r.Helper()
	var writes []journal.Write
	for _, number := range numbers {
		writes = append(writes, journal.Write{Mend: r.log[number-1]})
	}
	r.store(writes...)
}

func (r *rig) segmentFiles() []string {
	names, err := r.dir.List()
	must(r, err)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".segment") })
}

func (r *rig) content(name string) []byte {
	file, err := r.dir.Open(name)
	must(r, err)
	defer file.Close()
	data, err := disk.ReadAll(file)
	must(r, err)
	return data
}

// find returns where a block's frame starts.
func (r *rig) find(number uint64) (name string, offset int64) {
	for _, name := range r.segmentFiles() {
		if at := bytes.Index(r.content(name), r.log[number-1]); at >= 0 {
			return name, int64(at) - frameBytes
		}
	}
	r.Fatalf("no file has block %d", number)
	return "", 0
}

// firstAfter returns the first block that is not in the first segment.
func (r *rig) firstAfter(name string) uint64 {
	content := r.content(name)
	return uint64(slices.IndexFunc(r.log, func(b block.Block) bool { return !bytes.Contains(content, b) })) + 1
}

func (r *rig) wantBad(from uint64, want ...uint64) {
	r.Helper()
	if got := badBlocks(r, r.Journal, r.log, from); !slices.Equal(got, want) {
		r.Fatalf("the bad blocks are %v, want %v", got, want)
	}
}

// badBlocks wants every other block from that one on to be the log's, and Scan and Read to agree.
func badBlocks(t testing.TB, j *journal.Journal, log chain, from uint64) (bad []uint64) {
	t.Helper()
	for number := from; number <= log.end(); {
		got, err := j.Scrub(number, 20000)
		must(t, err)
		for _, scanned := range got.Blocks {
			read, err := j.Read(number)
			if err != nil || !bytes.Equal(scanned, log[number-1]) || !bytes.Equal(read, scanned) {
				t.Fatalf("block %d is not what was stored (%v)", number, err)
			}
			number++
		}
		for ; got.Bad.Has(number); number++ {
			if _, err := j.Read(number); !errors.Is(err, journal.ErrDamaged) {
				t.Fatalf("block %d is bad in a scan, and reading it gives %v", number, err)
			}
			bad = append(bad, number)
		}
		if number != got.Next {
			t.Fatalf("a scan up to block %d says that %d is next", number-1, got.Next)
		}
	}
	return bad
}

func numbers(ranges ...block.Range) (all []uint64) {
	for _, r := range ranges {
		for number := r.From; number <= r.Through; number++ {
			all = append(all, number)
		}
	}
	return all
}
