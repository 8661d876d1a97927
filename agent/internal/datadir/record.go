package datadir

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
)

const recordName = "record.json"

type keptRecord struct {
	// Etcd names the etcd that held the record.
	Etcd   string           `json:"etcd"`
	Record replicate.Record `json:"record"`
}

// KeepRecord stores the newest record that the node knows, for rule 9. It takes
// no lock, so a disk that hangs holds up only its caller.
func (d *Dir) KeepRecord(charter *gossip.Charter, record replicate.Record) error {
	return store(filepath.Join(d.path, recordName), keptRecord{Etcd: charter.Etcd(), Record: record})
}

// Record returns what was last kept under a charter. Failing that, even with an
// error, it returns the charter's first record.
func (d *Dir) Record(charter *gossip.Charter) (replicate.Record, error) {
	kept, err := load[keptRecord](filepath.Join(d.path, recordName))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return charter.First, nil
	case err != nil || kept.Etcd != charter.Etcd():
		return charter.First, err
	}
	return kept.Record, nil
}
