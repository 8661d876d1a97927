package fence

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// bench is a directory of scripted agents, which note each action in one file.
type bench struct {
	t   *testing.T
	dir string
}

const obeys = `case $action in off) : >$0.off ;; on) rm $0.off ;; status) [ ! -e $0.off ] || exit 2 ;; esac`

func (b bench) device(name, script string) Device {
	path := filepath.Join(b.dir, name)
	text := "#!/bin/sh\ninput=$(cat); action=${input##*action=}\n[ $action = metadata ] || echo " + name + ":$action$* >>" + b.dir + "/log\n" + script + "\n"
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		b.t.Fatal(err)
	}
	return Device{Name: name, Agent: path, Timeout: time.Minute, Options: map[string]string{"password": "hunter2"}}
}

func (b bench) demandLog(want string) {
	b.t.Helper()
	log, _ := os.ReadFile(filepath.Join(b.dir, "log"))
	if !slices.Equal(strings.Fields(string(log)), strings.Fields(want)) {
		b.t.Errorf("the agents were asked %q, want %q", log, want)
	}
}

func describing(actions string) string {
	return `[ $action = metadata ] && exec echo '<resource-agent><parameters><parameter name="password"/></parameters><actions>` + actions + `</actions></resource-agent>'` + "\n"
}

func TestALevelNeedsAllItsDevices(t *testing.T) {
	b := bench{t, t.TempDir()}
	level, err := Off(t.Context(), []Level{
		{b.device("a", obeys), b.device("broken", "exit 1")},
		{b.device("c", obeys), b.device("d", obeys)},
		{b.device("spare", obeys)},
	})
	if err != nil {
		t.Fatal(err)
	}
	if on, err := level.On(t.Context()); !on || err != nil {
		t.Fatal(on, err)
	}
	b.demandLog("a:off broken:off c:off d:off c:status d:status c:on d:on")
}

func TestAFenceThatIsCalledOffCanBeUndone(t *testing.T) {
	b := bench{t, t.TempDir()}
	slow := b.device("slow", obeys+"\n[ $action != off ] || sleep 100")
	ctx, callOff := context.WithCancel(t.Context())
	go func() {
		defer callOff()
		for _, err := os.Stat(slow.Agent + ".off"); err != nil && ctx.Err() == nil; _, err = os.Stat(slow.Agent + ".off") {
			time.Sleep(time.Millisecond)
		}
	}()
	level, err := Off(ctx, []Level{{slow}, {b.device("spare", obeys)}})
	if err == nil {
		t.Error("it counts as confirmed")
	}
	if _, err := level.On(t.Context()); err != nil {
		t.Error(err)
	}
	b.demandLog("slow:off slow:on")
}

func TestANodeThatStillRunsIsNotLetBackIn(t *testing.T) {
	b := bench{t, t.TempDir()}
	port := b.device("port", describing(`<action name="off"/><action name="on"/><action name="status"/>`)+obeys)
	level, err := Off(t.Context(), []Level{{port}})
	if err != nil {
		t.Fatal(err)
	}
	if on, err := level.On(t.Context()); on || err != nil {
		t.Error(on, err)
	}
	b.demandLog("port:off port:status")
}

func TestAFenceThatIsNotConfirmedHasFailed(t *testing.T) {
	for script, want := range map[string]string{
		"exit 0":                         "still on",
		"[ $action = off ]":              "cannot confirm",
		"exit 2":                         "off failed with exit status 2",
		"kill -9 $$":                     "killed",
		"yes | head -c 3000000 ; exit 1": "exit status 1",
	} {
		if _, err := Off(t.Context(), []Level{{bench{t, t.TempDir()}.device("x", script)}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
	for _, none := range [][]Level{nil, {{}}} {
		if _, err := Off(t.Context(), none); err == nil {
			t.Errorf("%v fenced a node", none)
		}
	}
}

func TestAnAgentThatHangsIsKilledWithItsChildren(t *testing.T) {
	b := bench{t, t.TempDir()}
	hung := b.device("hung", "flock $0.lock sleep 100 & wait")
	hung.Timeout = 200 * time.Millisecond
	// The second level works only once the first one's child has let go of the lock.
	if _, err := Off(t.Context(), []Level{{hung}, {b.device("next", "flock -w 30 "+hung.Agent+".lock true || exit 1\n"+obeys)}}); err != nil {
		t.Error(err)
	}
}

func TestOnlyTheActionsThatAnAgentOffersAreDemanded(t *testing.T) {
	b := bench{t, t.TempDir()}
	kdump := b.device("kdump", describing(`<action name="off"/><action name="on" on_target="1"/><action name="monitor"/>`)+"[ $action != status ]")
	if power, err := kdump.Check(t.Context()); power != PowerUnknown || err != nil {
		t.Errorf("the check found %s, %v", power, err)
	}
	level, err := Off(t.Context(), []Level{{kdump}})
	if err != nil {
		t.Error(err)
	}
	if on, err := level.On(t.Context()); on || err != nil {
		t.Error(on, err)
	}
	b.demandLog("kdump:monitor kdump:off kdump:status")

	kdump.Options["pasword"] = "hunter2"
	if _, err := kdump.Check(t.Context()); err == nil || !strings.Contains(err.Error(), `no option "pasword"`) {
		t.Errorf("a misspelt option gave %v", err)
	}
}

func TestAnAgentThatOnlyRebootsFailsItsCheck(t *testing.T) {
	serial := bench{t, t.TempDir()}.device("serial", describing(`<action name="reboot"/>`))
	if _, err := serial.Check(t.Context()); err == nil || !strings.Contains(err.Error(), "cannot turn a node off") {
		t.Errorf("got %v", err)
	}
}

func TestAFlagThatIsOffAnywayIsNotPassed(t *testing.T) {
	const metadata = `<resource-agent><parameters>
<parameter name="ssl_insecure"><content type="boolean"/></parameter>
<parameter name="lanplus"><content type="boolean" default="1"/></parameter>
<parameter name="plug"><content type="string"/></parameter>
<parameter name="ssl"><content type="boolean" default="0"/></parameter>
</parameters></resource-agent>`
	b := bench{t, t.TempDir()}
	d := b.device("d", "[ $action = metadata ] && exec echo '"+metadata+"'\necho $input >>"+b.dir+"/log")
	d.Options = map[string]string{"ssl-insecure": "false", "lanplus": "false", "plug": "0", "ssl": "true"}
	if err := d.off(t.Context()); err != nil {
		t.Fatal(err)
	}
	b.demandLog("d:off lanplus=false plug=0 ssl=true action=off")
}

func TestMetadataIsReadOnceAndKept(t *testing.T) {
	const metadata = `<resource-agent><parameters><parameter name="missing_as_off"><content type="boolean"/></parameter></parameters></resource-agent>`
	b := bench{t, t.TempDir()}
	d := b.device("d", `if [ $action = metadata ]; then
	echo metadata >>`+b.dir+`/log
	[ ! -e $0.described ] && : >$0.described && echo '`+metadata+`'
	exit
fi
echo $input >>`+b.dir+"/log\n"+obeys)
	d.Options = map[string]string{"missing_as_off": "false"}
	if _, err := Off(t.Context(), []Level{{d}}); err != nil {
		t.Fatal(err)
	}
	const fenced = "metadata d:off action=off d:status action=status"
	b.demandLog(fenced)

	// An upgraded agent is asked again. This one fails to answer, so the old answer stands.
	if err := os.Chtimes(d.Agent, time.Time{}, time.Now().Add(time.Hour)); err != nil {
		t.Fatal(err)
	}
	if err := d.off(t.Context()); err != nil {
		t.Fatal(err)
	}
	b.demandLog(fenced + " metadata d:off action=off")
}

func TestOptionsCannotLeakOrChangeTheAction(t *testing.T) {
	b := bench{t, t.TempDir()}
	echo := b.device("echo", `echo $input >&2; exit 1`)
	if _, err := echo.Check(t.Context()); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("with no Redact, got %v", err)
	}
	echo.Redact = strings.NewReplacer("hunter2", "***").Replace
	if _, err := echo.Check(t.Context()); err == nil || !strings.Contains(err.Error(), "password=***") {
		t.Errorf("with Redact, got %v", err)
	}
	echo.Options["password"] = "hunter2\naction=off"
	if _, err := echo.Check(t.Context()); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("with two lines, got %v", err)
	}
	b.demandLog("echo:monitor echo:monitor")
}

func TestAnOrdinaryFileIsNoWatchdog(t *testing.T) {
	w := Watchdog{Path: filepath.Join(t.TempDir(), "file"), Timeout: time.Second}
	if err := os.WriteFile(w.Path, []byte("kept"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := w.Arm(); err == nil || !strings.Contains(err.Error(), "not a watchdog") {
		t.Errorf("got %v", err)
	}
	_, _ = w.Feed(), w.Disarm()
	if text, _ := os.ReadFile(w.Path); string(text) != "kept" {
		t.Errorf("the file now holds %q", text)
	}
}
