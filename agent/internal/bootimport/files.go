// Package bootimport is the import of definitions that a node asks for when it starts. The node reads
// and checks its own files, and the active imports them, unless the cluster has had them already.
package bootimport

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/definitions"
)

const maxFiles = 1000

// MaxRequestBytes has room for the files in base64, and their names.
var MaxRequestBytes = definitions.MaxBytes()/3*4 + maxFiles<<13

// Request is what a node sends to the active.
type Request struct {
	Node  string
	Files []definitions.File
	config.Definitions
}

// Load reads the files that cfg names, and checks them as far as that needs no cluster. If the node
// is blank they must stand by themselves, since it may found one. An error is a [config.Config.Problem].
func Load(ctx context.Context, cfg *config.Config, blank bool) (*Request, error) {
	files, err := readFiles(cfg.Definitions.Path)
	var d admin.Definitions
	if err == nil {
		d, err = definitions.Read("", files...)
	}
	var report admin.ImportReport
	if err == nil {
		report, err = broker.CheckImport(ctx, d, admin.ImportOptions{SkipUnsupported: cfg.Definitions.SkipUnsupported}, blank)
	}
	if err != nil {
		return nil, cfg.Problem(cfg.DefinitionsKey(), "%w", err)
	} else if report.Refused {
		return nil, cfg.Problem(cfg.DefinitionsKey(), "%w", Refusal(report))
	}
	return &Request{cfg.Node, files, cfg.Definitions}, nil
}

// Refusal puts a report that is Refused into one line.
func Refusal(report admin.ImportReport) error {
	const named = 5
	if !report.Has(admin.Wrong) {
		return fmt.Errorf("%s. To go on without those, set skip_unsupported = true under [definitions]", report.Faults(named))
	}
	return fmt.Errorf("%s. agentctl import_definitions --dry-run lists every fault of a file", report.Faults(named))
}

// readFiles takes a directory's *.json in the order of their names, and so passes over editors' backups.
func readFiles(path string) (files []definitions.File, _ error) {
	paths := []string{path}
	if entries, err := os.ReadDir(path); err == nil {
		paths = nil
		for _, entry := range entries {
			if name := entry.Name(); strings.EqualFold(filepath.Ext(name), ".json") && !strings.HasPrefix(name, ".") {
				paths = append(paths, filepath.Join(path, name))
			}
		}
	}
	if len(paths) == 0 || len(paths) > maxFiles {
		return nil, fmt.Errorf("%s has %d files named *.json; give it 1 to %d", path, len(paths), maxFiles)
	}
	room := int64(definitions.MaxBytes()) + 1 // one more, for Read to refuse
	for _, path := range paths {
		content, err := readUpTo(path, room)
		if err != nil {
			return nil, fmt.Errorf("%w; name a definitions file, or a directory of them, that warrend may read", err)
		}
		files, room = append(files, definitions.File{Name: path, Content: content}), room-int64(len(content))
	}
	return files, nil
}

func readUpTo(path string, bytes int64) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() && !info.Mode().IsRegular() { // a pipe could hold the start up for ever
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, bytes))
}
