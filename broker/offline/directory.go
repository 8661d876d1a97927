package offline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// These are names in a data directory.
const (
	homeName, mirrorsName, spoolName, resetName = "home", "queues", "spool", "set-aside"
	// asideSuffix follows a volume's name. What it holds is tails, and whole copies that have unlistedPrefix.
	asideSuffix, unlistedPrefix = ".aside", "unlisted-"
)

// maxAbsentNamed is how many queues a warning names.
const maxAbsentNamed = 10

// Directory exports every copy at or below dir, which no process may be writing. That may be a data
// directory or any part of one. The messages that are still queued come first, and then what was set aside.
// Of a tail that was set aside, it exports every message that was published there, consumed or not.
func (e Export) Directory(ctx context.Context, dir string) (admin.Exported, error) {
	dir = filepath.Clean(dir)
	copies, err := findCopies(dir)
	switch {
	case err != nil:
		return admin.Exported{}, err
	case len(copies) == 0:
		return admin.Exported{}, errors.New("it is neither a data directory nor one that agentctl status names as set aside")
	case copies[0] == dir && len(copies) == 1 && isTail(dir):
		return e.exportTail(ctx, dir, volumeOfTail(dir))
	case copies[0] == dir && len(copies) == 1:
		return e.exportVolume(ctx, dir)
	}
	x := e.start(ctx)
	var home *store.Store
	for _, path := range copies {
		if x.where, x.setAside = path, ""; isSetAside(dir, path) {
			x.setAside = path
		}
		switch {
		case isTail(path):
			err = x.writeTail(path, volumeOfTail(path))
		case x.setAside != "":
			_, err = x.writeVolume(path, nil)
		case path == filepath.Join(dir, homeName):
			home, err = x.writeVolume(path, nil)
		default:
			_, err = x.writeVolume(path, home)
		}
		if stop := cmp.Or(x.writeErr, ctx.Err()); stop != nil {
			return x.result, stop
		} else if err != nil {
			x.warn("the copy cannot be read: %v", err)
		}
	}
	if x.where = ""; home != nil {
		x.warnOfAbsent(home, dir)
	}
	return x.end(nil)
}

// findCopies passes over scratch, and over what was being made or removed.
func findCopies(dir string) ([]string, error) {
	roots, found := []string{""}, map[string]bool{}
	if _, err := os.Stat(filepath.Join(dir, homeName)); err == nil {
		roots = []string{homeName, mirrorsName, spoolName, homeName + asideSuffix, spoolName + asideSuffix, resetName}
	}
	for _, root := range roots {
		// The slash has a link to another disk followed.
		err := filepath.WalkDir(filepath.Join(dir, root)+"/", func(path string, entry fs.DirEntry, err error) error {
			switch name := filepath.Base(path); {
			case errors.Is(err, fs.ErrNotExist):
			case err != nil:
				return err
			case entry.IsDir() && (name == "scratch" || strings.HasSuffix(name, "trash") || strings.HasSuffix(name, asideSuffix+"-draft")):
				return fs.SkipDir
			case name == "state.a" || name == "state.b" || filepath.Ext(name) == ".segment":
				found[filepath.Dir(path)] = true
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	var queued, displaced []string
	for _, path := range slices.Sorted(maps.Keys(found)) { // home, its queues, and then the spool
		if isSetAside(dir, path) {
			displaced = append(displaced, path)
		} else {
			queued = append(queued, path)
		}
	}
	return append(queued, displaced...), nil
}

func isSetAside(root, path string) bool {
	below := strings.Split(strings.TrimPrefix(path, root), "/")
	return slices.ContainsFunc(below, func(name string) bool { return name == resetName || strings.HasSuffix(name, asideSuffix) })
}

// isTail also knows one that has been copied elsewhere, by its having no name that a whole volume has.
func isTail(dir string) bool {
	name := filepath.Base(dir)
	if strings.HasSuffix(filepath.Dir(dir), asideSuffix) {
		return !strings.HasPrefix(name, unlistedPrefix)
	}
	_, err := os.Stat(filepath.Join(dir, "disk-id"))
	ofQueue := len(name) == 16 && strings.Trim(name, "0123456789abcdef") == ""
	return err != nil && !ofQueue && !strings.HasPrefix(name, homeName) && !strings.HasPrefix(name, spoolName) && !strings.HasPrefix(name, unlistedPrefix)
}

// volumeOfTail finds the volume that a tail was cut from, which may have been set aside since.
func volumeOfTail(tail string) string {
	parent := filepath.Dir(tail)
	volume, beside := strings.CutSuffix(parent, asideSuffix)
	if !beside {
		return ""
	}
	if _, err := os.Stat(volume); err != nil {
		if whole, _ := fs.Glob(os.DirFS(parent), unlistedPrefix+"*"); len(whole) > 0 {
			return filepath.Join(parent, whole[0])
		}
	}
	return volume
}

// warnOfAbsent names the mirrored queues of which a data directory has no copy, or one that is behind.
func (x *exporter) warnOfAbsent(home *store.Store, dir string) {
	var absent []string
	for id, m := range home.Mirrored {
		q := home.Queues[id]
		if q == nil || m.Stage == store.Filling || !q.Lasting() || !x.wants(q.QueueDefinition) {
			continue
		}
		if _, err := os.Stat(filepath.Join(dir, mirrorsName, fmt.Sprintf("%016x", uint64(m.Volume)))); err != nil || x.Node != "" && !inSet(m, x.Node) {
			absent = append(absent, fmt.Sprintf("%q in vhost %q is on %s", q.Name, q.Vhost, m.Record.InSync))
		}
	}
	if len(absent) == 0 {
		return
	}
	slices.Sort(absent)
	if more := len(absent) - maxAbsentNamed; more > 0 {
		absent = append(absent[:maxAbsentNamed], fmt.Sprintf("and %d more", more))
	}
	x.warn("this node has no copy in sync of some mirrored queues, so export those on another: %s", strings.Join(absent, "; "))
}

func inSet(m store.Mirrored, node string) bool {
	return slices.ContainsFunc(m.Record.InSync, func(member replicate.Member) bool { return member.Node == node })
}
