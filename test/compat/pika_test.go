package compat

import (
	"bufio"
	"fmt"
	"testing"

	"github.com/warrenmq/warren/test/internal/lab"
)

func TestPikaCarriesOnAtAnotherNode(t *testing.T) {
	needFile(t, "/usr/lib/python3/dist-packages/pika", "python3-pika")
	c := startSpread(t, asItIs)
	client := c.Client.Command("timeout", "90", "/usr/bin/python3", "../testdata/pika_client.py", fmt.Sprintf("amqp://%s:%s@%s/", lab.User, lab.Password, balanced))
	client.Stderr = t.Output()
	goOn, err := client.StdinPipe()
	must(t, err)
	said, err := client.StdoutPipe()
	must(t, err)
	must(t, client.Start())

	lines := bufio.NewScanner(said)
	if !lines.Scan() {
		t.Fatalf("pika did not get half-way: %v", client.Wait())
	}
	c.killLast()
	must(t, goOn.Close())
	lines.Scan()
	if err := client.Wait(); err != nil || lines.Text() != "received 200" {
		t.Errorf("pika said %q: %v", lines.Text(), err)
	}
}
