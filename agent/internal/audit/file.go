package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
)

// The file is this heading, and then a line for each record: its CRC-32C in hexadecimal, a space, and its JSON.
const (
	headingStart = "warren audit "
	heading      = headingStart + "1\n"
	// maxLines makes the file be written afresh, without what has been replaced or trimmed.
	maxLines = 3 * (maxActs + maxRefusals)
)

// file is guarded by the trail's mu.
type file struct {
	path      string
	unwritten map[ID]struct{}
	// lines is negative while the file is missing or in doubt.
	lines int
	// writing is closed when the write that is under way has ended. It is nil if there is none.
	writing chan struct{}
	trouble error
}

func (f *file) note(id ID) {
	if f.unwritten == nil {
		f.unwritten = map[ID]struct{}{}
	}
	f.unwritten[id] = struct{}{}
}

// Open returns a trail even with an error, which says what it could not read. Peers supply that.
func Open(path string) (*Trail, error) {
	t := newTrail()
	t.file = file{path: path, lines: -1}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return t, nil
	} else if err != nil {
		return t, err
	}
	text, headed := bytes.CutPrefix(text, []byte(heading))
	if first, _, _ := bytes.Cut(text, []byte("\n")); !headed && bytes.HasPrefix(first, []byte(headingStart)) {
		return t, errors.Join(fmt.Errorf("%s has the format %.30q, which this release cannot read, so it is renamed", path, first), os.Rename(path, path+".unread"))
	}
	lines, bad := 0, 0
	for line := range bytes.Lines(text) {
		lines++
		if r, ok := decode(line); ok {
			t.take(r)
		} else {
			bad++
		}
	}
	if t.file.unwritten = nil; bad > 0 || !headed {
		clear(t.marks)
		return t, fmt.Errorf("%s has %d torn or damaged lines", path, bad)
	}
	t.file.lines = lines
	return t, nil
}

func checked(encoded []byte) []byte {
	return fmt.Appendf(nil, "%08x %s\n", crc32.Checksum(encoded, crc32.MakeTable(crc32.Castagnoli)), encoded)
}

func decode(line []byte) (r record, ok bool) {
	_, encoded, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(" "))
	ok = bytes.Equal(checked(encoded), line) && json.Unmarshal(encoded, &r) == nil
	return r, ok
}

// Flush returns once all so far is on stable storage. It can give up on a disk that hangs.
func (t *Trail) Flush(ctx context.Context) error {
	for begunSince := false; ; begunSince = true {
		t.mu.Lock()
		if t.file.writing == nil && (len(t.file.unwritten) > 0 || t.file.trouble != nil) {
			t.startWriting()
			begunSince = true
		}
		writing, trouble := t.file.writing, t.file.trouble
		t.mu.Unlock()
		if writing == nil {
			return trouble
		}
		select {
		case <-writing:
		case <-ctx.Done():
			return ctx.Err()
		}
		if begunSince {
			t.mu.Lock()
			defer t.mu.Unlock()
			return t.file.trouble
		}
	}
}

func (t *Trail) startWriting() {
	f := &t.file
	var records []record
	afresh := f.lines < 0 || f.lines > maxLines
	if afresh {
		records, f.lines = slices.Collect(maps.Values(t.records)), 0
	} else {
		for id := range f.unwritten {
			records = append(records, t.records[id])
		}
	}
	f.unwritten, f.writing = nil, make(chan struct{})
	go func() {
		err := write(f.path, records, afresh)
		t.mu.Lock()
		defer t.mu.Unlock()
		if f.lines += len(records); err != nil {
			f.lines = -1
		}
		close(f.writing)
		f.writing, f.trouble = nil, err
	}()
}

// write keeps each run's records in order, so that a crash leaves no gap below its mark.
func write(path string, records []record, afresh bool) error {
	slices.SortFunc(records, byNumber)
	var text []byte
	for _, r := range records {
		encoded, err := json.Marshal(r)
		if err != nil {
			return err
		}
		text = append(text, checked(encoded)...)
	}
	if !afresh {
		out, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		_, err = out.Write(text)
		return errors.Join(err, out.Sync(), out.Close())
	}
	if err := renameio.WriteFile(path, append([]byte(heading), text...), 0o600, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
