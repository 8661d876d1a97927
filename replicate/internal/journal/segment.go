package journal

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk"
)

const (
	segmentSuffix      = ".segment"
	segmentMagic       = "WARRENSG"
	segmentVersion     = 1
	segmentHeaderBytes = 28
	frameBytes         = 12
	checkedBytes       = frameBytes + block.HeaderBytes
)

var le = binary.LittleEndian

type segment struct {
	name  string
	file  disk.File
	salt  uint32
	first uint64
	// offsets has the start of each frame, and then the end of the last.
	offsets []int64
}

func (s *segment) size() int64 { return s.offsets[len(s.offsets)-1] }

func createSegment(dir disk.Dir, first uint64) (*segment, error) {
	var salt [4]byte
	_, _ = rand.Read(salt[:]) // it cannot fail
	header := le.AppendUint32([]byte(segmentMagic), segmentVersion)
	header = append(header, salt[:]...)
	header = le.AppendUint64(header, first)
	header = le.AppendUint32(header, crc32.Checksum(header, block.Castagnoli))

	name := fmt.Sprintf("%020d%s", first, segmentSuffix)
	if err := disk.Put(dir, name, header); err != nil {
		return nil, err
	}
	s, _, err := openSegment(dir, name)
	return s, err
}

// openSegment returns a segment with no frames located yet, and its contents.
func openSegment(dir disk.Dir, name string) (*segment, []byte, error) {
	file, err := dir.Open(name)
	if err != nil {
		return nil, nil, err
	}
	content, err := disk.ReadAll(file)
	if err == nil {
		err = checkSegmentHeader(dir.Path(name), content)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return &segment{
		name:    name,
		file:    file,
		salt:    le.Uint32(content[12:]),
		first:   le.Uint64(content[16:]),
		offsets: []int64{segmentHeaderBytes},
	}, content, nil
}

func checkSegmentHeader(path string, content []byte) error {
	if len(content) < segmentHeaderBytes || string(content[:8]) != segmentMagic {
		return damaged(path, "it does not start like a segment")
	}
	if version := le.Uint32(content[8:]); version != segmentVersion {
		return unknownFormat(path, int(version), segmentVersion)
	}
	if le.Uint32(content[24:]) != crc32.Checksum(content[:24], block.Castagnoli) {
		return damaged(path, "its header's checksum is wrong")
	}
	return nil
}

// appendFrame adds to frames the one that goes at the segment's end.
func (s *segment) appendFrame(frames []byte, safe uint64, b block.Block) []byte {
	start := len(frames)
	frames = le.AppendUint32(frames, 0)
	frames = le.AppendUint64(frames, safe)
	frames = append(frames, b...)
	le.PutUint32(frames[start:], s.check(frames[start:], s.size()))
	return frames
}

func (s *segment) check(frame []byte, offset int64) uint32 {
	return crc32.Update(s.salt^uint32(offset), block.Castagnoli, frame[4:checkedBytes])
}

// frameAt reports whether data starts with the head of a frame that was written at offset.
func (s *segment) frameAt(data []byte, offset int64) (safe uint64, ok bool) {
	if len(data) < checkedBytes || le.Uint32(data) != s.check(data, offset) {
		return 0, false
	}
	return le.Uint64(data[4:]), true
}

func (s *segment) parseFrame(data []byte, offset int64, number uint64) (b block.Block, safe uint64, err error) {
	safe, ok := s.frameAt(data, offset)
	if !ok {
		return nil, 0, errors.New("its frame is broken")
	}
	if b, err = block.Parse(data[frameBytes:]); err != nil {
		return nil, 0, err
	}
	if b.Number() != number {
		return nil, 0, fmt.Errorf("block %d is in its place", b.Number())
	}
	return b, safe, nil
}

// laterFrameCallsSafe searches the content past the located frames.
func (s *segment) laterFrameCallsSafe(content []byte, number uint64) bool {
	for offset := s.size(); offset+checkedBytes <= int64(len(content)); offset++ {
		// The CRC is worth computing only where a plausible number stands.
		safe := le.Uint64(content[offset+4:])
		if safe < number || safe-number > uint64(len(content)) {
			continue
		}
		if _, ok := s.frameAt(content[offset:], offset); ok {
			return true
		}
	}
	return false
}
