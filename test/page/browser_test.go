package page

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/warrenmq/warren/test/internal/lab"
)

// patience bounds every wait.
const patience = 90 * time.Second

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// browser is one tab. It finds things as a user does, by their labels, and only in the topmost dialog if one is open.
type browser struct {
	t   testing.TB
	ctx context.Context
}

func findChromium(t testing.TB) string {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not installed")
	}
	return path
}

// startBrowser runs Chromium on the lab's client host, from which only the lab can be reached.
func startBrowser(t testing.TB, c *lab.Cluster) browser {
	var network *os.File
	must(t, c.Client.Do(func() (err error) {
		network, err = os.Open("/proc/thread-self/ns/net")
		return err
	}))
	t.Cleanup(func() { _ = network.Close() })
	nsenter, err := exec.LookPath("nsenter")
	must(t, err)

	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU, chromedp.WindowSize(1280, 860), chromedp.StartTimeout(patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("no-proxy-server", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.ModifyCmdFunc(func(cmd *exec.Cmd) {
			cmd.Args = append([]string{nsenter, fmt.Sprintf("--net=/proc/%d/fd/%d", os.Getpid(), network.Fd())}, cmd.Args...)
			cmd.Path, cmd.SysProcAttr = nsenter, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		}))
	ctx, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var watching sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		stop()
		watching.Wait()
	})
	console := chromedp.Console(ctx)
	watching.Go(func() {
		for message, err := range console {
			// The browser itself notes each call that is refused or cut off, which the tests cause on purpose.
			if refusedCall := message.Source == "network" && strings.Contains(message.URL, "/api/"); err == nil && !refusedCall && message.Type != "debug" {
				t.Errorf("the console has: %s (%s:%d)", message, message.URL, message.Line+1)
			}
		}
	})
	// A headless window has no focus of its own before the first input.
	_, err = chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	must(t, err)
	return browser{t, ctx}
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	must(b.t, chromedp.Do(ctx, actions...))
}

const finders = `
	const scope = [...document.querySelectorAll('dialog[open]')].at(-1) ?? document.body;
	const nameOf = e => (e.ariaLabel ?? e.labels?.[0]?.textContent ?? e.textContent).trim();
	const find = (selector, name) => [...scope.querySelectorAll(selector)].find(e => nameOf(e) === name && e.ariaDisabled !== 'true');
	const field = name => find('input, textarea, select', name);`

// evaluate calls a JavaScript function, which may use the finders.
func evaluate[T any](b browser, function string, args ...any) (T, error) {
	encoded, err := json.Marshal(append([]any{}, args...))
	must(b.t, err)
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[T](fmt.Sprintf("{%s (%s)(...%s)}", finders, function, encoded), chromedp.EvalAwaitPromise))
}

// until calls a function until it returns true. An error may only mean that the page is loading.
func (b browser) until(function string, args ...any) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
		done, err := evaluate[bool](b, function, args...)
		if done {
			return
		}
		if time.Now().After(deadline) {
			shown, _ := evaluate[string](b, `() => scope.innerText`)
			b.t.Fatalf("waited in vain for %s with %q (%v); the page shows:\n%s", function, args, err, shown)
		}
	}
}

func (b browser) see(texts ...string) {
	b.t.Helper()
	b.until(`(...texts) => texts.every(text => scope.innerText.includes(text))`, anys(texts)...)
}

// seeNo means something only once see has shown that the view is there.
func (b browser) seeNo(texts ...string) {
	b.t.Helper()
	b.until(`(...texts) => !texts.some(text => (scope.querySelector('#app') ?? scope).innerText.includes(text))`, anys(texts)...)
}

// seeRow waits for a row of a table that has all these cells.
func (b browser) seeRow(cells ...string) {
	b.t.Helper()
	b.until(`(...cells) => [...scope.querySelectorAll('tr')].some(row => cells.every(text => [...row.cells].some(cell => cell.textContent === text)))`, anys(cells)...)
}

func anys(texts []string) (all []any) {
	for _, text := range texts {
		all = append(all, text)
	}
	return all
}

func (b browser) click(name string) {
	b.t.Helper()
	b.until(`name => { const e = find('button, a', name); e?.focus(); e?.click(); return Boolean(e) }`, name)
}

// follow clicks a link, and waits for the view that has this heading.
func (b browser) follow(name string) {
	b.t.Helper()
	b.click(name)
	b.until(`name => document.querySelector('main h1').textContent === name`, name)
}

// confirm clicks a dialog's button, and waits for it to close.
func (b browser) confirm(name string) {
	b.t.Helper()
	b.click(name)
	b.closed()
}

func (b browser) closed() {
	b.t.Helper()
	b.until(`() => !document.querySelector('dialog')`)
}

// fill types over what a field holds.
func (b browser) fill(label, text string) {
	b.t.Helper()
	b.until(`name => { const e = field(name); e?.focus(); e?.select(); return Boolean(e) }`, label)
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	must(b.t, err)
}

func (b browser) choose(label, option string) {
	b.t.Helper()
	b.until(`(name, text) => {
		const option = [...field(name)?.options ?? []].find(o => o.text === text);
		if (!option) return false;
		option.selected = true;
		for (const type of ['input', 'change']) option.parentElement.dispatchEvent(new Event(type, {bubbles: true}));
		return true;
	}`, label, option)
}

func (b browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// tabTo presses Tab until the named control has the focus, and demands that this shows.
func (b browser) tabTo(name string) {
	b.t.Helper()
	const mostStops = 100
	b.until(`name => Boolean(find('a, button, input, textarea, select', name))`, name)
	for range mostStops {
		there, err := evaluate[bool](b, `name => nameOf(document.activeElement) === name`, name)
		if must(b.t, err); there {
			b.focusIsOn(name)
			return
		}
		b.press("\t")
	}
	b.t.Fatalf("Tab does not reach %q", name)
}

func (b browser) focusIsOn(name string) {
	b.t.Helper()
	b.until(`name => nameOf(document.activeElement) === name && getComputedStyle(document.activeElement).outlineStyle !== 'none'`, name)
}

// hurry shortens the pauses between the page's refreshes, until it is next loaded.
func (b browser) hurry() {
	b.t.Helper()
	b.until(`() => {
		const later = setTimeout;
		window.setTimeout = (task, ms) => later(task, ms >= 1000 && ms <= 5000 ? 300 : ms);
		return true;
	}`)
}

func (b browser) logIn(user, password string) {
	b.t.Helper()
	b.fill("User name", user)
	b.fill("Password", password)
	b.confirm("Log in")
}
