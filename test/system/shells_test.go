//go:build system

package system

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// unpackDeb returns the package's /usr, and puts its programs first in PATH.
func unpackDeb(t *testing.T) string {
	dir := t.TempDir()
	run(t, filepath.Join(media, "1"), "sh", "-c", `dpkg-deb -x *.deb "$0"`, dir)
	t.Setenv("PATH", dir+"/usr/bin:"+os.Getenv("PATH"))
	t.Setenv("HOME", t.TempDir())
	return dir + "/usr"
}

// zshTab types $2 and a tab into an interactive zsh that has the functions in $1, and prints the line that results.
const zshTab = `zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D; show() { print -r \"<\$BUFFER>\"END; exit }; zle -N show; bindkey '^T' show; echo READ''Y"
zpty -r shell seen '*READY*'
zpty -wn shell "$2"$'\t\C-t'
zpty -r shell seen '*>END*'
print -r -- ${${seen##*<}%%>END*}`

func TestCompletionsInZshAndFish(t *testing.T) {
	usr := unpackDeb(t)
	t.Setenv("XDG_DATA_DIRS", usr+"/share")
	for typed, word := range map[string]string{
		"agentctl safe":               "safe_to_stop",
		"agentctl --json list_q":      "list_queues",
		"agentctl status --j":         "--json",
		"agentctl maintenance of":     "off",
		"agentctl --config /etc/fsta": "/etc/fstab",
		"warrend --ch":                "--check",
		"warrend dem":                 "demo",
	} {
		line := typed[:strings.LastIndexByte(typed, ' ')+1] + word
		if got := run(t, usr, "timeout", "60", "zsh", "-fc", zshTab, "zsh", usr+"/share/zsh/vendor-completions", typed); got != line {
			t.Errorf("zsh makes %q of %q", got, typed)
		}
		if got := run(t, usr, "fish", "-c", "complete -C $argv[1]", typed); got != word {
			t.Errorf("fish offers %q for %q", got, typed)
		}
	}
}

func TestManRendersThePages(t *testing.T) {
	usr := unpackDeb(t)
	for program, phrase := range map[string]string{"warrend": "--check", "agentctl": "safe_to_stop"} {
		var warnings strings.Builder
		man := exec.Command("man", "--warnings=w", "--manpath", usr+"/share/man", program)
		man.Env, man.Stderr = append(os.Environ(), "MANWIDTH=80", "LC_ALL=C.UTF-8"), &warnings
		page, err := man.Output()
		if err != nil || warnings.Len() > 0 || !strings.Contains(string(page), phrase) {
			t.Errorf("man %s: %v\n%s%s", program, err, &warnings, page)
		}
	}
}
