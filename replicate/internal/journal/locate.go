package journal

import "github.com/warrenmq/warren/replicate/internal/block"

// unknownCRC is now and then a real one, which then goes unchecked.
const unknownCRC = 0

// boundary is a place in a segment where a block's frame is known to start.
type boundary struct {
	number uint64
	offset int64
	// previousCRC is that of the block before, or unknownCRC.
	previousCRC uint32
}

func (f frame) before() boundary {
	return boundary{number: f.Number(), offset: f.from, previousCRC: f.Previous()}
}
func (f frame) after() boundary {
	return boundary{number: f.Number() + 1, offset: f.to, previousCRC: f.CRC()}
}

// location is what is known of a block's place, whether or not its frame is there:
// the nearest boundaries on each side.
type location struct {
	segment       *segment
	before, after boundary
	good          bool
}

// previousCRC is what a block at this location must give as the one before its own.
func (at location) previousCRC(number uint64) uint32 {
	for _, p := range []boundary{at.before, at.after} {
		if p.number == number {
			return p.previousCRC
		}
	}
	return unknownCRC
}

// follows and leads report whether nothing known contradicts b's place in the chain.
func (at location) follows(b block.Block) bool {
	return agrees(at.previousCRC(b.Number()), b.Previous())
}
func (at location) leads(b block.Block) bool { return agrees(at.previousCRC(b.Number()+1), b.CRC()) }

func agrees(known, crc uint32) bool { return known == unknownCRC || known == crc }

func (j *Journal) locate(number uint64) (location, error) {
	v, err := j.view(number)
	if err != nil {
		return location{}, err
	}
	own := v.between(v.markFor(number), v.markFor(number)+1)
	at := location{segment: v.of, before: boundary{number: own.From, offset: own.start}, after: boundary{number: own.Through + 1, offset: own.end}}
	at.narrow(boundary{number: v.first, offset: headerBytes, previousCRC: v.previousCRC}, number)
	at.narrow(boundary{number: v.last + 1, offset: v.used, previousCRC: v.lastCRC}, number)
	around := v.between(v.markFor(max(number-1, v.first)), v.markFor(number+1)+1)
	content, err := j.fetch(v.file, around.start, around.end, fromCache)
	if err != nil {
		return location{}, err
	}
	for f := range v.frames(around, content.data) {
		at.narrow(f.before(), number)
		at.narrow(f.after(), number)
		at.good = at.good || f.Number() == number && f.good()
	}
	return at, nil
}

// narrow never widens the location, since a frame must stay between its marks.
func (at *location) narrow(p boundary, number uint64) {
	switch {
	case at.before.number <= p.number && p.number <= number:
		p.offset = max(p.offset, at.before.offset)
		at.before = p
	case number < p.number && p.number <= at.after.number:
		p.offset = min(p.offset, at.after.offset)
		at.after = p
	}
}
