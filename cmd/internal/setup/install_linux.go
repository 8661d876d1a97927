package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"github.com/google/renameio/v2"

	"github.com/warrenmq/warren/cmd/internal/durable"
)

const (
	serviceUser = "warren"
	dropIn      = "/etc/systemd/system/warrend.service.d/data-dir.conf"
)

// owner is the user that the daemon will run as. Its ids are -1, which chown leaves alone, if that is whoever runs this.
type owner struct{ user, group int }

func daemonsUser(configFile string) owner {
	account, err := user.Lookup(serviceUser)
	if err != nil || os.Geteuid() != 0 || configFile != usualConfigFile {
		return owner{-1, -1}
	}
	userID, _ := strconv.Atoi(account.Uid) // which on Linux are numbers
	groupID, _ := strconv.Atoi(account.Gid)
	return owner{userID, groupID}
}

func install(configFile string, text []byte, s settings, cookie []byte) (wrote []string, err error) {
	daemon := daemonsUser(configFile)
	secret := fs.FileMode(0o600)
	if daemon.group >= 0 { // it may read them, and not change them
		secret = 0o640
	}
	add := func(path string, text []byte, mode fs.FileMode, group int) error {
		wrote = append(wrote, path)
		return writeFile(path, text, mode, group)
	}

	if configFile == usualConfigFile && s.DataDir != usualDataDir {
		unit, err := dropInFor(s.DataDir)
		if err == nil && unit != nil {
			err = add(dropIn, unit, 0o644, -1)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(filepath.Dir(s.DataDir), 0o755); err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(s.DataDir, 0o700), os.Chown(s.DataDir, daemon.user, daemon.group)); err != nil {
		return nil, err
	}
	if _, missing := os.Lstat(s.CookieFile); missing != nil {
		err = add(s.CookieFile, append(cookie, '\n'), secret, daemon.group)
	} else if daemon.group >= 0 {
		err = errors.Join(os.Chown(s.CookieFile, -1, daemon.group), os.Chmod(s.CookieFile, secret))
	}
	if err == nil {
		err = add(configFile, text, secret, daemon.group)
	}
	return wrote, err
}

// dropInFor returns nil if the unit has it already.
func dropInFor(dataDir string) ([]byte, error) {
	if strings.ContainsAny(dataDir, `"\`) || strings.ContainsFunc(dataDir, unicode.IsControl) {
		return nil, fmt.Errorf("systemd cannot be told of %q; name a --data-dir with no quote, backslash or control character", dataDir)
	}
	unit := fmt.Sprintf("[Unit]\nRequiresMountsFor=\"%s\"\n\n[Service]\nReadWritePaths=\"%[1]s\"\n", strings.ReplaceAll(dataDir, "%", "%%"))
	switch held, err := os.ReadFile(dropIn); {
	case errors.Is(err, fs.ErrNotExist):
		return []byte(unit), nil
	case err == nil && string(held) != unit:
		return nil, fmt.Errorf("%s says something else, so nothing was written; move it aside", dropIn)
	default:
		return nil, err
	}
}

func writeFile(path string, text []byte, mode fs.FileMode, group int) error {
	parent := filepath.Dir(path)
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return err
	}
	draft, err := renameio.NewPendingFile(path, renameio.WithTempDir(parent), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	defer func() { _ = draft.Cleanup() }()
	_, err = draft.Write(text)
	if err := errors.Join(err, draft.Chown(-1, group)); err != nil {
		return err
	}
	return durable.Replace(draft, path)
}
