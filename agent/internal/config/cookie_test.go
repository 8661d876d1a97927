package config

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestCookieHoweverSaved(t *testing.T) {
	const want = "0123456789\nabcdefghi"
	for form, text := range asSaved(t, " "+want+"\n\n") {
		c := Config{CookieFile: save(t, "cookie", text)}
		if got, err := c.ReadCookie(); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v", form, got, err)
		}
	}
}

func TestTheSuggestedCommandFixesABadCookie(t *testing.T) {
	for want, path := range map[string]string{
		"no such file":      filepath.Join(t.TempDir(), "it's a $cookie"),
		"has 19 characters": save(t, "cookie", strings.Repeat("é", 19)+"\n"),
		"is larger than":    save(t, "cookie", strings.Repeat("x", maxCookieBytes+1)),
	} {
		c := Config{File: "w.toml", CookieFile: path}
		_, err := c.ReadCookie()
		message := fmt.Sprint(err)
		if !strings.HasPrefix(message, "w.toml: cookie_file: ") || !strings.Contains(message, want) {
			t.Fatalf("got %s, want %s", message, want)
		}
		if output, err := exec.Command("sh", "-c", strings.Split(message, "`")[1]).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		if _, err := c.ReadCookie(); err != nil {
			t.Error(err)
		}
	}
}

func TestACookieThatMayNotBeReadIsNotToBeOverwritten(t *testing.T) {
	if message := unreadableCookie("cookie", os.ErrPermission).Error(); strings.Contains(message, "make one") || !strings.Contains(message, "group warren") {
		t.Error(message)
	}
}

func TestALoneNodeMakesOneCookie(t *testing.T) {
	c := Config{DataDir: filepath.Join(t.TempDir(), "new")}
	cookies := make([][]byte, 8)
	var readers sync.WaitGroup
	for i := range cookies {
		readers.Go(func() {
			var err error
			if cookies[i], err = c.ReadCookie(); err != nil {
				t.Error(err)
			}
		})
	}
	readers.Wait()
	for _, cookie := range cookies {
		if !bytes.Equal(cookie, cookies[0]) {
			t.Errorf("got both %q and %q", cookie, cookies[0])
		}
	}
	files, err := os.ReadDir(c.DataDir)
	if err != nil || len(files) != 1 {
		t.Fatalf("got %v, %v, want one file", files, err)
	}
	if info, err := files[0].Info(); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v, want mode 0600", info, err)
	}
}
