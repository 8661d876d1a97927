package backup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/store"
)

// Reader goes through a file once, and checks all of it on the way. Its errors
// about the file are sentences in which "it" is the file.
type Reader struct {
	records *recordReader
	header  Header
	tally

	// body is the chunks since the last piece 0.
	body      store.Chunks
	bodyBytes uint64
}

// NewReader reads as far as the end of the snapshot.
func NewReader(in io.Reader) (*Reader, error) {
	records, err := newRecordReader(in)
	if err != nil {
		return nil, err
	}
	r := &Reader{records: records}
	encoded, err := records.expect(kindHeader)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(encoded, &r.header); err != nil {
		return nil, records.malformed(err)
	}
	var snapshot []byte
	for len(snapshot) < r.header.SnapshotBytes {
		piece, err := records.expect(kindSnapshot)
		if err != nil {
			return nil, err
		}
		snapshot = append(snapshot, piece...)
	}
	if r.manifest, err = store.NewManifest(snapshot); err != nil {
		return nil, err
	}
	return r, nil
}

// Listed returns how many messages the file should have.
func (r *Reader) Listed() uint64 { return r.listed() }

// Found returns how many messages it has shown so far.
func (r *Reader) Found() uint64 { return r.messages }

// Each passes on each block, which is good until the next. It returns nil only if the file is whole.
func (r *Reader) Each(visit func(block []byte) error) (admin.Backup, error) {
	checker := store.Visitor{Posting: r.checkMove, Chunk: r.checkChunk}
	for {
		k, payload, err := r.records.read()
		switch {
		case err != nil:
		case k == kindTrailer:
			if err = r.checkEnd(payload); err == nil {
				return r.summary(r.header, r.records.offset), nil
			}
		case k != kindBlock:
			err = r.records.malformed(fmt.Errorf("a record of kind %q stands among the blocks", k))
		default:
			r.blocks++
			if err = checker.Walk(payload); err != nil {
				err = r.records.malformed(err)
			} else {
				err = visit(payload)
			}
		}
		if err != nil {
			return admin.Backup{}, err
		}
	}
}

func (r *Reader) checkChunk(upload, number uint64, piece []byte) error {
	if number == 0 {
		r.body, r.bodyBytes = store.Chunks{Upload: upload}, 0
	}
	if upload != r.body.Upload || number != uint64(len(r.body.Blocks)) {
		return errors.New("the pieces of a body are out of order")
	}
	r.body.Blocks, r.bodyBytes = append(r.body.Blocks, r.blocks), r.bodyBytes+uint64(len(piece))
	return nil
}

func (r *Reader) checkMove(p *store.Posting) error {
	whole := uint64(len(p.Body)) == p.BodyBytes
	if len(p.Chunks.Blocks) > 0 {
		whole = p.Chunks.Upload == r.body.Upload && slices.Equal(p.Chunks.Blocks, r.body.Blocks) && p.BodyBytes == r.bodyBytes
	}
	if !whole || p.Lost {
		return errors.New("a message lacks its body")
	}
	if slices.ContainsFunc(p.Targets, func(t store.Target) bool { return !r.manifest.Has(t) }) {
		return errors.New("a message belongs to no queue")
	}
	r.count(p.Targets)
	return nil
}

func (r *Reader) checkEnd(encoded []byte) error {
	var said trailer
	if err := json.Unmarshal(encoded, &said); err != nil {
		return r.records.malformed(err)
	}
	if found := r.trailer(); found != said {
		return r.records.malformed(fmt.Errorf("the trailer counts %+v, and the file has %+v", said, found))
	}
	switch _, err := io.ReadFull(r.records.in, make([]byte, 1)); {
	case err == nil:
		return fmt.Errorf("it is damaged: it goes on after its end, at byte %d", r.records.offset)
	case !errors.Is(err, io.EOF):
		return err
	}
	return nil
}
