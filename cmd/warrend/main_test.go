package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const actAsWarrend = "WARREN_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(actAsWarrend) != "" {
		main()
		return
	}
	m.Run()
}

func TestCheckNamesEachMistakeAndChangesNothing(t *testing.T) {
	const (
		password = "0pen-sesame"
		lone     = "node = 'n1'\ndata_dir = 'data'\ndefault_user = 'app'\ndefault_pass = '" + password + "'\n"
		nodes    = "[nodes]\nn1 = '127.0.0.1'\nn2 = '127.0.0.2'\nn3 = '127.0.0.3'\n"
		cluster  = lone + "cookie_file = 'cookie'\n" + nodes
		valid    = "The configuration of n1 is valid.\n"
	)
	for name, story := range map[string]struct{ config, says string }{
		"a lone node":            {lone, valid},
		"a cluster":              {cluster, valid},
		"broken TOML":            {lone + "[nodes\n", "warren.toml:5"},
		"a misspelt key":         {lone + "datadir = 'x'\n", "datadir"},
		"a bad value":            {cluster + "[timeouts]\nsilence = 'soon'\n", "timeouts.silence"},
		"no cookie":              {lone + "cookie_file = 'absent'\n" + nodes, "cookie_file"},
		"no certificate":         {lone + "listeners.ssl.default = 5671\n[ssl_options]\ncertfile = 'absent.pem'\nkeyfile = 'absent.pem'\n", "absent.pem"},
		"no watchdog":            {cluster + "[fence]\nwatchdog = '/nonexistent/watchdog'\n", "fence.watchdog"},
		"no fence agent":         {cluster + "[fence.pdu]\nagent = '/nonexistent/fence_pdu'\n", "fence_pdu"},
		"resources and no fence": {cluster + "[[resources]]\nocf = '/nonexistent/agent'\n", "watchdog"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			files := map[string]string{"warren.toml": story.config, "cookie": strings.Repeat("c00kie", 8)}
			for file, text := range files {
				if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "--check", "--config", filepath.Join(dir, "warren.toml"))
			cmd.Env = append(os.Environ(), actAsWarrend+"=1", "GORACE=atexit_sleep_ms=0")
			output, err := cmd.CombinedOutput()
			said := strings.ReplaceAll(string(output), dir, "") // which has the test's name in it
			if (err == nil) != (story.says == valid) || !strings.Contains(said, story.says) || strings.Contains(said, password) {
				t.Errorf("it ended with %v and said %q, want %q", err, said, story.says)
			}
			if left, _ := os.ReadDir(dir); len(left) != len(files) {
				t.Errorf("it left %v", left)
			}
		})
	}
}
