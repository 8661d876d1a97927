package test

import (
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

// BenchmarkFailover measures the longest gap between confirms across each fault.
func BenchmarkFailover(b *testing.B) {
	for _, f := range everyFault {
		b.Run(f.name, func(b *testing.B) {
			c := lab.New(b)
			live := startTraffic(b, c, ledger.Options{BodyBytes: 1024, Rate: 5000})
			var gaps []time.Duration
			for b.Loop() {
				f.endure(b, c, live, func() { gaps = append(gaps, live.TakeGap()) })
			}
			live.settle()
			reportSpread(b, gaps)
		})
	}

	b.Run("idle consumer after a power-off", func(b *testing.B) {
		c := lab.New(b)
		waitSettled(c)
		idle := startIdleConsumer(b, c)
		var waits []time.Duration
		for b.Loop() {
			active, _ := waitSettled(c)
			struck := time.Now()
			active.PowerOff()
			waits = append(waits, idle.receivesAgain().Sub(struck))
			active.Start()
		}
		reportSpread(b, waits)
	})
}
