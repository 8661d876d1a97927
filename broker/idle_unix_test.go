//go:build unix

package broker_test

import (
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkIdleQueues reports the share of a core that the process takes while
// queues wait, each for a message's deadline and for its own.
func BenchmarkIdleQueues(b *testing.B) {
	for _, queues := range []int{1, 10_000} {
		b.Run(strconv.Itoa(queues), func(b *testing.B) {
			c := start(b).client()
			for i := range queues {
				name := strconv.Itoa(i)
				must(c.QueueDeclare(name, true, false, false, true, amqp.Table{"x-message-ttl": anHour, "x-expires": 2 * anHour}))
				c.post(name, "waiting")
			}
			c.awaitCommit("0")
			runtime.GC()
			before := cpuTime()
			for b.Loop() {
				time.Sleep(time.Second)
			}
			b.ReportMetric(100*(cpuTime()-before).Seconds()/b.Elapsed().Seconds(), "%core")
		})
	}
}
