package compat

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/compat/internal/child"
	"github.com/warrenmq/warren/test/internal/lab"
)

const javaClassPath = "/usr/share/java/amqp-client.jar:/usr/share/java/slf4j-api.jar:/usr/share/java/slf4j-simple.jar"

func TestJavaClientRecoversWithAnAddressList(t *testing.T) {
	needJava(t)
	c := lab.New(t, lab.WithConfig(func(_ *lab.Node, config lab.Config) { delete(config, "vip") }))
	active := c.WaitHealthy()
	var addresses []string
	for _, node := range c.Nodes {
		addresses = append(addresses, node.IPv4.String()+":5672")
	}
	app := startJava(t, c, addresses...)
	for _, strike := range []func(*lab.Node){(*lab.Node).Kill, (*lab.Node).PowerOff} {
		app.outlasts(func() { strike(active) })
		active.Start()
		active = c.WaitHealthy()
	}
	requireInBacklog(t, c, active, app.awaitConfirmed())
}

func TestJavaClientRecoversAtAnotherNode(t *testing.T) {
	needJava(t)
	c := startSpread(t, asItIs)
	app := startJava(t, c.Cluster, balanced)
	app.outlasts(c.killLast)
	requireInBacklog(t, c.Cluster, c.WaitActive(), app.awaitConfirmed())
}

func needJava(t *testing.T) {
	needFile(t, "/usr/share/java/amqp-client.jar", "librabbitmq-client-java")
	needFile(t, "/usr/share/java/slf4j-api.jar", "libslf4j-java")
	if _, err := exec.LookPath("javac"); err != nil {
		t.Skip("this test needs javac, from the package default-jdk-headless")
	}
}

type javaApp struct {
	*lab.Cluster
	output func() string
}

// startJava returns once messages flow.
func startJava(t *testing.T, c *lab.Cluster, addresses ...string) javaApp {
	// The JVM's performance data is named by process id, which PID namespaces repeat.
	app := javaApp{c, child.Start(t, c.Client.Command("java", "-XX:-UsePerfData", "-cp", javaClassPath, "testdata/Recovery.java",
		lab.User, lab.Password, strings.Join(addresses, ","))).Output}
	app.flows()
	return app
}

func (a javaApp) count(word string) int { return len(noted(a.output(), word)) }

// The overheard come through an exclusive queue, which recovery must declare and bind again.
func (a javaApp) flows() {
	for _, word := range []string{"confirmed", "received", "overheard"} {
		goal := a.count(word) + 200
		a.WaitFor("more messages to be "+word, func() bool { return a.count(word) >= goal })
	}
}

func (a javaApp) outlasts(strike func()) {
	recoveries := a.count("recovered")
	strike()
	a.WaitFor("the client to recover", func() bool { return a.count("recovered") > recoveries })
	a.flows()
}

// awaitConfirmed returns the messages that are confirmed so far, once all have been received.
func (a javaApp) awaitConfirmed() map[string]bool {
	confirmed := noted(a.output(), "confirmed")
	a.WaitFor("every confirmed message to be received", func() bool {
		missing, received := maps.Clone(confirmed), noted(a.output(), "received")
		maps.DeleteFunc(missing, func(number string, _ bool) bool { return received[number] })
		return len(missing) == 0
	})
	return confirmed
}

// requireInBacklog reads the queue that had no consumer, whose messages must have outlived each failover.
func requireInBacklog(t *testing.T, c *lab.Cluster, active *lab.Node, missing map[string]bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	conn, err := amqp.DialConfig(fmt.Sprintf("amqp://%s:%s@%s/", lab.User, lab.Password, active.IPv4), amqp.Config{
		Dial: func(network, address string) (net.Conn, error) { return c.Client.DialContext(ctx, network, address) },
	})
	must(t, err)
	defer conn.Close()
	channel, err := conn.Channel()
	must(t, err)
	deliveries, err := channel.ConsumeWithContext(ctx, "backlog", "", true, false, false, false, nil)
	must(t, err)
	for delivery := range deliveries {
		if delete(missing, string(delivery.Body)); len(missing) == 0 {
			return
		}
	}
	t.Errorf("the backlog lacks %d confirmed messages", len(missing))
}
