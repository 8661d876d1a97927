package rolecommand

import (
	"log/slog"
	"strings"
	"testing"
	"time"
)

func runScript(t *testing.T, script string, timeout time.Duration, roles ...Role) (log string, trouble error) {
	var text strings.Builder
	r, err := New([]string{"/bin/sh", "-c", script, "sh"}, timeout, "n1", slog.New(slog.NewTextHandler(&text, nil)))
	if err != nil {
		t.Fatal(err)
	}
	for epoch, role := range roles {
		r.Tell(role, uint64(epoch), "$(why)")
	}
	r.Close()
	return text.String(), r.Trouble()
}

func TestEachChangeIsToldOnceAndInOrder(t *testing.T) {
	log, trouble := runScript(t, `echo "$1 $WARREN_ROLE $WARREN_PREVIOUS_ROLE $WARREN_NODE $WARREN_EPOCH $WARREN_REASON"`, time.Minute, Passive, Passive, Active, Stopped)
	var said []string
	for line := range strings.Lines(log) {
		_, output, _ := strings.Cut(line, "output=")
		said = append(said, output)
	}
	const want = `"passive passive stopped n1 0 $(why)"
"active active passive n1 2 $(why)"
"stopped stopped active n1 3 $(why)"
`
	if got := strings.Join(said, ""); got != want || trouble != nil {
		t.Errorf("got %v and\n%s", trouble, log)
	}
}

func TestOutputIsBoundedAndStaysText(t *testing.T) {
	log, trouble := runScript(t, `printf 'a\nlevel=ERROR \033[2J' >&2; yes | head -c 1000000; exit 3`, time.Minute, Active)
	if strings.Count(log, "\n") != 1 || strings.Contains(log, "\033") || len(log) > 2*maxOutputBytes {
		t.Errorf("the log has %d bytes: %.200q", len(log), log)
	}
	if trouble == nil || !strings.Contains(trouble.Error(), "exit status 3") {
		t.Errorf("the trouble is %v", trouble)
	}
}

func TestAProgramThatHangsIsKilled(t *testing.T) {
	if _, trouble := runScript(t, "sleep 3600; true", 50*time.Millisecond, Active); trouble == nil || !strings.Contains(trouble.Error(), "did not finish within 50ms") {
		t.Errorf("the trouble is %v", trouble)
	}
}

func TestACommandLineInOneStringIsNotRepeated(t *testing.T) {
	_, err := New([]string{"/bin/echo --token SECRET"}, time.Second, "n1", slog.Default())
	if err == nil || strings.Contains(err.Error(), "SECRET") || !strings.Contains(err.Error(), "/bin/echo") {
		t.Errorf("got %v", err)
	}
}
