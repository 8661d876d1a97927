package main

import (
	"fmt"
	"time"

	"github.com/schollz/progressbar/v3"
)

// bar shows progress on a terminal, and nowhere else. It is safe for concurrent use.
type bar struct{ *progressbar.ProgressBar }

func (s session) newBar(title string, inBytes bool) bar {
	options := []progressbar.Option{
		progressbar.OptionSetWriter(s.stderr), progressbar.OptionSetVisibility(isTerminal(s.stderr) && !s.json && !s.quiet),
		progressbar.OptionSetDescription(title), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
		progressbar.OptionShowBytes(inBytes), progressbar.OptionUseIECUnits(true),
		progressbar.OptionThrottle(100 * time.Millisecond), progressbar.OptionClearOnFinish(),
	}
	return bar{progressbar.NewOptions64(1, options...)}
}

func (b bar) show(done, total uint64) {
	if total > 0 && b.GetMax64() != int64(total) {
		b.ChangeMax64(int64(total))
	}
	_ = b.Set64(int64(done)) // a terminal that has gone is no reason to stop
}

func (b bar) close() { _ = b.Finish() }

// showWaiting counts the seconds of work that has no measure, on a terminal, once it has taken two.
func (s session) showWaiting(title string) (stop func()) {
	if !isTerminal(s.stderr) || s.json || s.quiet {
		return func() {}
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		var line string
		for seconds, ticks := 1, time.Tick(time.Second); ; seconds++ {
			select {
			case <-ticks:
			case <-stopping:
				if line != "" {
					fmt.Fprintf(s.stderr, "\r%*s\r", len(line), "")
				}
				return
			}
			if seconds > 1 {
				line = fmt.Sprintf("%s ... %d s", title, seconds)
				fmt.Fprint(s.stderr, "\r"+line)
			}
		}
	}()
	return func() { close(stopping); <-stopped }
}
