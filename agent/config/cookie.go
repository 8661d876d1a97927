package config

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

const (
	minCookieChars = 20
	maxCookieBytes = 4 << 10
)

// ReadCookie returns the cluster's secret, without the white space around it. If
// CookieFile is empty, the first call creates a random one in DataDir.
func (c *Config) ReadCookie() ([]byte, error) {
	path := c.CookieFile
	if path == "" {
		path = filepath.Join(c.DataDir, "cookie")
		if err := ensureCookie(path); err != nil {
			return nil, c.Problem("data_dir", "cannot keep a cookie there: %w; choose a directory that this user may write to", err)
		}
	}

	text, err := readText(path, maxCookieBytes)
	if errors.Is(err, fs.ErrPermission) {
		return nil, c.Problem("cookie_file", "cannot read %s: %w; let the user that runs warrend read it, or %s",
			path, err, howToMakeCookie(path))
	} else if err != nil {
		return nil, c.Problem("cookie_file", "cannot read %s: %w; copy it from another node, or %s",
			path, err, howToMakeCookie(path))
	}
	cookie := bytes.ReplaceAll(bytes.TrimSpace(text), []byte("\r\n"), []byte("\n"))
	if length := utf8.RuneCount(cookie); length < minCookieChars {
		return nil, c.Problem("cookie_file", "the cookie in %s has %d characters and needs at least %d; %s",
			path, length, minCookieChars, howToMakeCookie(path))
	}
	return cookie, nil
}

func howToMakeCookie(path string) string {
	quoted := "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
	return fmt.Sprintf("make one with `(umask 077; head -c 32 /dev/urandom | base64 > %s)` and copy it to every node", quoted)
}

// ensureCookie links a finished file into place. Unlike a rename, that cannot
// replace a cookie that another process has just made.
func ensureCookie(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, ".cookie-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = fmt.Fprintln(draft, rand.Text())
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	parent, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}
