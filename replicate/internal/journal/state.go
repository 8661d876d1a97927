package journal

import (
	"encoding/json"
	"fmt"
	"hash/crc32"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/disk"
)

const (
	stateName    = "state.json"
	stateVersion = 1
)

// Owner ties a copy to one disk of one cluster.
type Owner struct {
	Cluster string `json:"cluster"`
	Disk    string `json:"disk"`
}

type state struct {
	Format int `json:"format"`
	Owner
	Promised uint64 `json:"promised"`
	Base     block.Base
	Origin   Origin
	Check    uint32 `json:"check"`
}

func (s state) checksum() uint32 {
	return crc32.Checksum(fmt.Appendf(nil, "%q %q %d", s.Cluster, s.Disk, s.Promised), block.Castagnoli)
}

func (s state) save(dir disk.Dir) error {
	s.Format, s.Check = stateVersion, s.checksum()
	content, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return disk.Put(dir, stateName, append(content, '\n'))
}

func loadState(dir disk.Dir, owner Owner) (state, error) {
	file, err := dir.Open(stateName)
	if err != nil {
		return state{}, err
	}
	defer file.Close()
	content, err := disk.ReadAll(file)
	if err != nil {
		return state{}, err
	}

	var s state
	path := dir.Path(stateName)
	switch err := json.Unmarshal(content, &s); {
	case s.Format != 0 && s.Format != stateVersion: // whose other fields need not parse
		return s, unknownFormat(path, s.Format, stateVersion)
	case err != nil:
		return s, damaged(path, "%v", err)
	case s.Format == 0 || s.Check != s.checksum():
		return s, damaged(path, "its checksum is wrong")
	case s.Owner != owner:
		return s, fmt.Errorf("%s belongs to disk %s of cluster %s, and this is disk %s of cluster %s: a data directory must be moved whole",
			path, s.Disk, s.Cluster, owner.Disk, owner.Cluster)
	}
	return s, nil
}
