package compat

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/compat/internal/child"
	"github.com/warrenmq/warren/test/internal/lab"
)

// The worker's prefetch is 2, and Warren goes by its own name.
func TestCelery(t *testing.T) {
	needFile(t, "/usr/lib/python3/dist-packages/celery", "python3-celery")
	t.Run("active-passive", func(t *testing.T) {
		c := lab.New(t)
		active := c.WaitHealthy()
		runCelery(t, c, lab.VIP4.Addr().String(), active.PowerOff)
	})
	t.Run("active-active", func(t *testing.T) {
		c := startSpread(t, asItIs)
		runCelery(t, c.Cluster, balanced, c.WaitActive().Kill)
	})
}

func runCelery(t *testing.T, c *lab.Cluster, address string, strikeActive func()) {
	const batchSize = 20
	python := func(args ...string) *lab.Cmd {
		cmd := c.Client.Command("/usr/bin/python3", args...)
		cmd.Dir = "testdata"
		cmd.Env = append(cmd.Env, "PYTHONDONTWRITEBYTECODE=1",
			fmt.Sprintf("BROKER_URL=amqp://%s:%s@%s//", lab.User, lab.Password, address))
		return cmd
	}
	worker := child.Start(t, python("-m", "celery", "--app", "tasks", "worker", "--concurrency", "2", "--hostname", "worker@lab", "--loglevel", "INFO"))
	client := func(args ...string) string {
		return strings.TrimSpace(output(t, python(append([]string{"tasks.py"}, args...)...)))
	}
	send := func(batch string, countdownSeconds int) {
		client("send", batch, fmt.Sprint(batchSize), fmt.Sprint(countdownSeconds))
	}
	waitRun := func(batch string) {
		c.WaitFor("the tasks of the batch "+batch, func() bool { return len(noted(worker.Output(), batch)) == batchSize })
	}
	// Tasks that are not yet due stay unacknowledged, so each must raise the prefetch.
	checkWorker := func() {
		c.WaitFor("the worker to answer ping", func() bool { return client("ping") == "[{'worker@lab': {'ok': 'pong'}}]" })
		c.WaitFor("the worker to hold every distant task", func() bool { return client("scheduled") == fmt.Sprint(batchSize) })
		if sum := client("add", "2", "3"); sum != "5" {
			t.Fatalf("2 + 3 gave %s", sum)
		}
	}

	send("distant", 3600)
	send("soon", 1)
	checkWorker()
	waitRun("soon")

	send("across", 2)
	strikeActive()
	c.WaitActive()
	send("after", 0)
	waitRun("across")
	waitRun("after")
	checkWorker()
}
