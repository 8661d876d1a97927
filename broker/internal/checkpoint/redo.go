package checkpoint

import (
	"compress/gzip"
	"encoding/gob"
	"errors"
	"io"
	"os"
)

// draft is a redo file whose parts are still arriving.
type draft struct {
	dir         directory
	file        *os.File
	checksummed *gzip.Writer
	encoder     *gob.Encoder
	parts       int
}

func newDraft(dir directory) (*draft, error) {
	file, err := os.OpenFile(dir.path(draftName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	summer, _ := gzip.NewWriterLevel(file, gzip.NoCompression)
	return &draft{dir: dir, file: file, checksummed: summer, encoder: gob.NewEncoder(summer)}, nil
}

func (d *draft) add(part Part) error {
	d.parts++
	return d.encoder.Encode(part)
}

// commit makes it the redo file.
func (d *draft) commit() error {
	if err := errors.Join(d.checksummed.Close(), d.file.Sync()); err != nil {
		return err
	}
	return os.Rename(d.dir.path(draftName), d.dir.path(redoName))
}

func (d *draft) close() {
	d.file.Close()
	os.Remove(d.dir.path(draftName))
}

// redo applies the redo file and removes it. Doing so twice does no harm, as
// long as nothing else is saved before the removal is durable.
func (d directory) redo(apply func(Part) error) error {
	// The file must be sure to survive before any of it takes effect.
	if err := d.sync(); err != nil {
		return err
	}
	file, err := os.Open(d.path(redoName))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	checked, err := gzip.NewReader(file)
	if err != nil {
		return damaged(err)
	}
	for decoder := gob.NewDecoder(checked); ; {
		var part Part
		if err := decoder.Decode(&part); errors.Is(err, io.EOF) {
			return errors.Join(os.Remove(d.path(redoName)), d.sync())
		} else if err != nil {
			return damaged(err)
		}
		if err := apply(part); err != nil {
			return err
		}
	}
}
