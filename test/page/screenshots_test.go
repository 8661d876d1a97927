//go:build screenshots

package page

import (
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/internal/lab"
)

var screenshotDir = flag.String("screenshots", ".", "the directory to write to")

const chartTime = 30 * time.Second

func TestScreenshots(t *testing.T) {
	must(t, os.MkdirAll(*screenshotDir, 0o755))
	s := openSite(t)
	s.look(1280, "light")
	s.see("Log in")
	s.shoot("login")
	s.logIn(lab.User, lab.Password)
	s.stock()
	s.click("Fail over")
	s.shoot("cluster-failover")
	s.confirm("Fail over")
	s.see("Safe:", "took over")
	shootHealthy(s)
	shootDegraded(s)
}

func shootHealthy(s site) {
	client := s.startTraffic()
	time.Sleep(chartTime)
	s.until(`() => { document.activeElement.blur(); return true }`)
	s.shoot("cluster")
	s.look(1280, "dark")
	s.shoot("cluster-dark")
	s.look(390, "light")
	s.shoot("cluster-narrow")
	s.look(1280, "light")

	s.ctl("mode", "active-active")
	s.follow("Policies")
	s.click("Add a policy")
	s.fill("Name", "ha-orders")
	s.fill("Pattern", `^orders\.`)
	s.choose("Mirroring", "On a number of nodes")
	s.see("would move")
	s.shoot("policy-editor")
	s.confirm("Save the policy")
	s.seeRow("ha-orders")
	s.shoot("policies")
	s.follow("Cluster")
	s.see("Safe:", "master of 3")
	s.click("Rebalance")
	s.see("would move")
	s.shoot("cluster-rebalance")
	s.confirm("Rebalance")
	s.seeNo("master of 3", "moving")
	s.shoot("cluster-active-active")

	s.follow("Queues")
	time.Sleep(chartTime / 2)
	s.shoot("queues")
	s.look(390, "dark")
	s.shoot("queues-narrow")
	s.look(1280, "light")
	s.follow("orders.paid")
	s.see("Consumers")
	s.shoot("queue")
	s.follow("Queues")
	s.follow("dead-letters")
	s.click("Get messages")
	s.click("Get")
	s.see("Message 1")
	s.shoot("queue-get")
	s.confirm("Close")

	s.follow("Definitions")
	s.click("Import a file")
	s.upload(`{"queues": [{"name": "astray", "vhost": "nowhere"}, {"name": "log", "vhost": "/", "durable": true, "arguments": {"x-queue-type": "stream"}}]}`)
	s.see("cannot be imported")
	s.shoot("definitions-refused")
	s.upload(`{"vhosts": [{"name": "shop", "description": "The shop"}], "queues": [{"name": "returns", "vhost": "shop", "durable": true}]}`)
	s.see("What it would do")
	s.shoot("definitions-import")
	s.confirm("Cancel")

	s.ctl("set_parameter", "shovel", "retries", `{"src-uri": "amqp://", "src-queue": "retries", "dest-uri": "amqp://", "dest-queue": "orders.paid"}`)
	s.ctl("set_parameter", "shovel", "archive", `{"src-uri": "amqp://", "src-queue": "absent", "src-predeclared": true, "dest-uri": "amqp://"}`)
	s.follow("Links")
	s.see("Running", "Down")
	s.shoot("links")

	for _, view := range [][3]string{
		{"Exchanges", "exchanges", "orders"}, {"Connections", "connections", client}, {"Users", "users", "billing"},
		{"Virtual hosts", "vhosts"}, {"Audit trail", "audit"}, {"Definitions", "definitions"},
	} {
		s.follow(view[0])
		s.seeNo("Loading")
		s.shoot(view[1])
		if view[2] != "" {
			s.click(view[2])
			s.see("Details")
			s.shoot(view[1] + "-one")
		}
	}
}

func shootDegraded(s site) {
	active := s.cluster.WaitHealthy()
	second, third := s.cluster.Others(active)[0], s.cluster.Others(active)[1]
	s.follow("Cluster")
	s.cluster.CutLink(second, third)
	s.see("Partition")
	s.shoot("degraded-link")
	s.cluster.Heal()

	third.PowerOff()
	s.see("Degraded")
	s.shoot("degraded-node")
	s.follow("Queues")
	s.see("orders.paid")
	s.shoot("degraded-queues")
	s.follow("orders.new")
	s.see("Copies")
	s.shoot("degraded-queue")

	s.follow("Cluster")
	_, channel := s.connect("loader")
	for range 400 {
		must(s.t, channel.Publish("", "emails", false, false, amqp.Publishing{Body: make([]byte, 1<<20)}))
	}
	s.ctl("set_vm_memory_high_watermark", "0.00001")
	s.see("Alarm")
	s.look(1280, "dark")
	s.shoot("degraded-alarm")
	s.look(1280, "light")
	s.ctl("set_vm_memory_high_watermark", "0.6")
	s.seeNo("Alarm")
	third.Start()
	s.see("Resyncing")
	s.shoot("degraded-resync")
	s.see("Safe:")

	s.follow("Queues")
	s.see("orders.paid")
	lab.PowerOffAll(active, third)
	s.see("Reconnecting", "Last updated")
	time.Sleep(5 * time.Second)
	s.shoot("degraded-stale-queues")
	s.follow("Cluster")
	s.see("not known right now")
	s.shoot("degraded-stale")
	s.open(second.IPv4)
	s.logIn(lab.User, lab.Password)
	s.see("No quorum", "took over")
	s.shoot("degraded-minority")
	s.follow("Exchanges")
	s.see("no active node")
	s.shoot("degraded-exchanges")
}

// BenchmarkTenThousandQueues times each act from the click until the rows are in the page.
func BenchmarkTenThousandQueues(b *testing.B) {
	s := openSite(b)
	_, channel := s.connect("")
	for i := range 10_000 {
		_, err := channel.QueueDeclare(fmt.Sprintf("queue.%05d", i), true, false, false, i < 9999, nil)
		must(b, err)
	}
	s.declare(channel, "queue.07777", 3)
	s.logIn(lab.User, lab.Password)
	s.see("Safe:")
	timed := func(unit, first string, act func()) {
		start := time.Now()
		act()
		s.until(`name => document.querySelector('tbody a')?.text === name`, first)
		b.ReportMetric(float64(time.Since(start).Milliseconds()), unit)
	}
	timed("open-ms", "queue.00000", func() { s.click("Queues") })
	timed("next-ms", "queue.00050", func() { s.click("Next") })
	timed("sort-ms", "queue.07777", func() { s.click("Ready") })
	server, err := evaluate[float64](s.browser, `() => performance.getEntriesByType('resource').findLast(call => call.name.includes('api/queues')).duration`)
	must(b, err)
	b.ReportMetric(server, "sort-request-ms")
	timed("filter-ms", "queue.04242", func() { s.fill("Filter by name", "04242") })
}

func (s site) look(width int64, scheme string) {
	s.do(chromedp.EmulateViewport(width, 800))
	_, err := chromedp.Call(s.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	must(s.t, err)
}

func (s site) shoot(name string) {
	s.t.Helper()
	s.until(`() => { document.getElementById('toasts').replaceChildren(); return true }`)
	capture := chromedp.FullScreenshot(100)
	if modal, _ := evaluate[bool](s.browser, `() => scope !== document.body`); modal {
		capture = chromedp.CaptureScreenshot()
	}
	image, err := chromedp.Run(s.ctx, capture)
	must(s.t, err)
	must(s.t, os.WriteFile(filepath.Join(*screenshotDir, name+".png"), image, 0o644))
}

func (s site) stock() {
	s.ctl("add_vhost", "shop")
	s.ctl("add_user", "billing", "paper")
	s.ctl("set_user_tags", "billing", "monitoring")
	s.ctl("set_permissions", "-p", "shop", "billing", "^invoices", "^invoices", ".*")
	s.ctl("set_policy", "bounded", "^emails$", `{"max-length": 100000, "dead-letter-exchange": "amq.fanout"}`)
	_, channel := s.connect("setup")
	must(s.t, channel.ExchangeDeclare("orders", "topic", true, false, false, false, nil))
	for queue, messages := range map[string]int{"orders.new": 0, "orders.paid": 0, "orders.shipped": 310, "emails": 1280, "dead-letters": 12, "invoices": 0} {
		s.declare(channel, queue, messages)
		must(s.t, channel.QueueBind(queue, queue, "orders", false, nil))
	}
}

// startTraffic publishes in waves to a consumer of steady pace, and returns the client's address.
func (s site) startTraffic() string {
	conn, channel := s.connect("checkout")
	must(s.t, channel.Qos(40, 0, false))
	deliveries, err := channel.Consume("orders.paid", "fulfilment", false, false, false, false, nil)
	must(s.t, err)
	go func() {
		pace := time.Tick(time.Second / 100)
		for delivery := range deliveries {
			<-pace
			_ = delivery.Ack(false)
		}
	}()
	go func() {
		for tick := 0.0; !conn.IsClosed(); tick++ {
			for range int(11 + 7*math.Sin(tick/35)) {
				_ = channel.Publish("orders", "orders.paid", false, false, amqp.Publishing{})
			}
			time.Sleep(time.Second / 10)
		}
	}()
	return conn.LocalAddr().String()
}
