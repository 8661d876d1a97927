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
	needFile(t, "/usr/share/java/amqp-client.jar", "librabbitmq-client-java")
	needFile(t, "/usr/share/java/slf4j-api.jar", "libslf4j-java")
	if _, err := exec.LookPath("javac"); err != nil {
		t.Skip("this test needs javac, from the package default-jdk-headless")
	}
	c := lab.New(t, lab.WithConfig(func(_ *lab.Node, config lab.Config) { delete(config, "vip") }))
	active := c.WaitHealthy()
	var addresses []string
	for _, node := range c.Nodes {
		addresses = append(addresses, node.IPv4.String()+":5672")
	}
	// The JVM's performance data is named by process id, which PID namespaces repeat.
	app := child.Start(t, c.Client.Command("java", "-XX:-UsePerfData", "-cp", javaClassPath, "testdata/Recovery.java",
		lab.User, lab.Password, strings.Join(addresses, ",")))
	count := func(word string) int { return len(noted(app.Output(), word)) }
	// The overheard come through an exclusive queue, which recovery must declare and bind again.
	flows := func() {
		for _, word := range []string{"confirmed", "received", "overheard"} {
			goal := count(word) + 200
			c.WaitFor("more messages to be "+word, func() bool { return count(word) >= goal })
		}
	}

	flows()
	for _, strike := range []func(*lab.Node){(*lab.Node).Kill, (*lab.Node).PowerOff} {
		recoveries := count("recovered")
		strike(active)
		c.WaitFor("the client to recover", func() bool { return count("recovered") > recoveries })
		flows()
		active.Start()
		active = c.WaitHealthy()
	}

	confirmed := noted(app.Output(), "confirmed")
	c.WaitFor("every confirmed message to be received", func() bool {
		missing, received := maps.Clone(confirmed), noted(app.Output(), "received")
		maps.DeleteFunc(missing, func(number string, _ bool) bool { return received[number] })
		return len(missing) == 0
	})
	requireInBacklog(t, c, active, confirmed)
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
