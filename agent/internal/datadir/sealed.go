package datadir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"

	"github.com/google/renameio/v2"
)

const sealVersion = 1

// ErrDamaged marks a file that is not as it was written.
var ErrDamaged = errors.New("is damaged")

// ErrLaterFormat marks a file that a later release has written.
var ErrLaterFormat = errors.New("is from a later release")

// sealed is the form of each of this package's files.
type sealed struct {
	Format int `json:"format"`
	// Check is the CRC-32C of Content, less the white space outside its strings.
	Check   uint32          `json:"check"`
	Content json.RawMessage `json:"content"`
}

func checksum(compact []byte) uint32 {
	return crc32.Checksum(compact, crc32.MakeTable(crc32.Castagnoli))
}

// store replaces a file on stable storage, whole or not at all.
func store[T any](path string, value T) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(sealed{Format: sealVersion, Check: checksum(content), Content: content}, "", "  ")
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if err := renameio.WriteFile(path, append(text, '\n'), 0o600, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	return syncDir(dir)
}

// draftName matches what renameio writes before it renames.
var draftName = regexp.MustCompile(`^\.(\w+\.json(\.copy)?|audit\.log)\d+$`)

// removeDrafts clears up after a crash. One that stays only takes room.
func removeDrafts(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if draftName.MatchString(entry.Name()) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

func load[T any](path string) (value T, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	var file sealed
	var content bytes.Buffer
	switch err := json.Unmarshal(text, &file); {
	case err != nil:
		return value, fmt.Errorf("%s %w: %w", path, ErrDamaged, err)
	case file.Format != 0 && file.Format != sealVersion:
		return value, fmt.Errorf("%s %w: it has format version %d, and this one reads version %d", path, ErrLaterFormat, file.Format, sealVersion)
	case file.Format == 0 || json.Compact(&content, file.Content) != nil || checksum(content.Bytes()) != file.Check:
		return value, fmt.Errorf("%s %w: its checksum is wrong", path, ErrDamaged)
	}
	return value, json.Unmarshal(file.Content, &value)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
