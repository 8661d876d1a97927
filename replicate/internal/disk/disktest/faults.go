package disktest

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// Limit fills the disk up, so that the files may hold only so many bytes in
// all. A negative limit lifts it.
func (d *Dir) Limit(bytes int64) { d.limit = bytes }

// Used is what the files hold.
func (d *Dir) Used() (bytes int64) {
	for _, f := range d.names {
		bytes += int64(len(f.data))
	}
	return bytes
}

func (d *Dir) hasRoom(more int) bool {
	return d.limit < 0 || more <= 0 || d.Used()+int64(more) <= d.limit
}

// FlipBit changes one bit of a file, for good.
func (d *Dir) FlipBit(name string, bit int64) {
	f := d.names[name]
	for _, data := range [][]byte{f.data, f.stable} {
		if bit/8 < int64(len(data)) {
			data[bit/8] ^= 1 << (bit % 8)
		}
	}
}

// Shorten truncates a file, for good.
func (d *Dir) Shorten(name string, size int64) {
	f, end := d.names[name], int(size)
	f.data, f.stable = f.data[:min(end, len(f.data))], f.stable[:min(end, len(f.stable))]
	f.spoilt = slices.DeleteFunc(f.spoilt, func(page int) bool { return page >= end })
	for i, e := range f.dirty {
		f.dirty[i] = extent{min(e.from, end), min(e.to, end)}
	}
}

// Delete removes a file, for good.
func (d *Dir) Delete(name string) {
	delete(d.names, name)
	delete(d.stableNames, name)
}

// Spoil makes the page at offset fail with EIO until all of it is written.
func (d *Dir) Spoil(name string, offset int64) {
	f := d.names[name]
	f.spoilt = append(f.spoilt, int(offset)&^(pageBytes-1))
}

// Harm flips a bit in a random file, truncates it or deletes it, and says which.
func (d *Dir) Harm(random *rand.Rand) string {
	names, _ := d.List()
	if len(names) == 0 {
		return "nothing"
	}
	name := names[random.IntN(len(names))]
	size := int64(len(d.names[name].data))
	switch kind := random.IntN(4); {
	case kind == 0 || size == 0:
		d.Delete(name)
		return name + " is deleted"
	case kind == 1:
		size = random.Int64N(size)
		d.Shorten(name, size)
		return fmt.Sprintf("%s is cut to %d bytes", name, size)
	default:
		bit := random.Int64N(8 * size)
		d.FlipBit(name, bit)
		return fmt.Sprintf("a bit flips in byte %d of %s", bit/8, name)
	}
}
