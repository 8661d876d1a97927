package config

import (
	"bytes"
	"cmp"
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
	path := c.CookiePath()
	if c.CookieFile == "" {
		if err := ensureCookie(path); err != nil {
			return nil, c.Problem("data_dir", "cannot keep a cookie there: %w; choose a directory that this user may write to", err)
		}
	}
	cookie, err := ReadCookieFile(path)
	if err != nil {
		return nil, c.Problem("cookie_file", "%w", err)
	}
	return cookie, nil
}

// ReadCookies returns the cookie and then, during a rotation, the one that is being retired.
func (c *Config) ReadCookies() ([][]byte, error) {
	cookie, err := c.ReadCookie()
	if err != nil {
		return nil, err
	}
	switch retiring, err := ReadCookieFile(c.RetiringCookiePath()); {
	case errors.Is(err, fs.ErrNotExist), bytes.Equal(retiring, cookie):
		return [][]byte{cookie}, nil
	case err != nil:
		return nil, c.Problem("cookie_file", "%w", err)
	default:
		return [][]byte{cookie, retiring}, nil
	}
}

// CookiePath and RetiringCookiePath are the files that ReadCookies reads.
func (c *Config) CookiePath() string         { return cmp.Or(c.CookieFile, filepath.Join(c.DataDir, "cookie")) }
func (c *Config) RetiringCookiePath() string { return c.CookiePath() + ".retiring" }

// ReadCookieFile reads and checks any file that should hold a cookie.
func ReadCookieFile(path string) ([]byte, error) {
	text, err := ReadText(path, maxCookieBytes)
	if err != nil {
		return nil, unreadableCookie(path, err)
	}
	cookie := bytes.ReplaceAll(bytes.TrimSpace(text), []byte("\r\n"), []byte("\n"))
	if length := utf8.RuneCount(cookie); length < minCookieChars {
		return nil, fmt.Errorf("the cookie in %s has %d characters and needs at least %d; %s", path, length, minCookieChars, howToMakeCookie(path))
	}
	return cookie, nil
}

// unreadableCookie does not offer to make a new one over a file that may be the cluster's.
func unreadableCookie(path string, err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("cannot read %s: %w; let the user that runs warrend read it (for the packaged unit, give it the group warren and mode 0640)", path, err)
	}
	return fmt.Errorf("cannot read %s: %w; copy it from another node, or %s", path, err, howToMakeCookie(path))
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
