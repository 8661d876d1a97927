package test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/internal/lab"
)

func TestDefinitionsOutlastAFailoverAndARestart(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	active, passive := waitSettled(c)
	for _, line := range []string{
		"add_vhost shop --description Orders --tags eu,live",
		"add_vhost shop",
		"add_user ann first",
		"change_password ann second",
		"set_user_tags ann monitoring impersonator",
		"add_user --pre-hashed-password bob kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR",
		`-p shop set_permissions ann ^ann\. .* .*`,
		"set_topic_permissions -p shop ann amq.topic ^{username} .*",
		`set_policy -p shop --priority -1 --apply-to queues short ^(?!amq\.) {"max-length":3}`,
		`set_operator_policy -p shop shorter capped$ {"max-length":1}`,
	} {
		ctl(t, passive, strings.Fields(line)...)
	}

	inForce := func(asked *lab.Node, round string) {
		t.Helper()
		for line, want := range map[string]string{
			"list_users":                           "Listing users ...\nuser\ttags\nann\t[monitoring, impersonator]\napp\t[administrator]\nbob\t[]\n",
			"authenticate_user -q bob test12":      "Success\n",
			"list_vhosts -s name,tags description": "/\t[]\tDefault virtual host\nshop\t[eu, live]\tOrders\n",
			"list_user_permissions -q ann":         "vhost\tconfigure\twrite\tread\nshop\t^ann\\.\t.*\t.*\n",
			"list_user_topic_permissions -s ann":   "shop\tamq.topic\t^{username}\t.*\n",
			"list_policies -s -p shop":             "shop\tshort\t^(?!amq\\.)\tqueues\t{\"max-length\":3}\t-1\n",
			"list_operator_policies -s -p shop":    "shop\tshorter\tcapped$\tqueues\t{\"max-length\":1}\t0\n",
		} {
			wantOutput(t, asked, want, strings.Fields(line)...)
		}
		wantTurnedAway(t, map[string]visitor{
			"an old password": {from: c.Client, login: "ann:first", vhost: "shop"},
			"no permissions":  {from: c.Client, login: "bob:test12", vhost: "shop"},
		})
		_, channel := visitor{from: c.Client, login: "ann:second", vhost: "shop"}.enter(t)
		for queue, kept := range map[string]int{"ann." + round: 3, "ann." + round + ".capped": 1} {
			declare(t, channel, queue)
			publish(t, channel, queue, "1", "2", "3", "4", "5")
			if state, err := channel.QueueDeclarePassive(queue, true, false, false, false, nil); err != nil || state.Messages != kept {
				t.Errorf("%s holds %d messages, not %d: %v", queue, state.Messages, kept, err)
			}
		}
		if _, err := channel.QueueDeclare("bob.work", true, false, false, false, nil); err == nil || !strings.Contains(err.Error(), "ACCESS_REFUSED") {
			t.Errorf("a forbidden declaration gave %v", err)
		}
	}
	inForce(passive, "first")

	active.PowerOff()
	ctl(t, passive, "list_vhosts") // a command waits for the takeover
	inForce(c.WaitActive(active), "failover")

	for _, node := range c.Others(active) {
		node.PowerOff()
	}
	for _, node := range c.Nodes {
		node.PowerOn()
		node.Start()
	}
	_, passive = waitSettled(c)
	inForce(passive, "restart")

	for _, line := range []string{
		"clear_policy -p shop short", "clear_operator_policy -p shop shorter", "clear_topic_permissions -p shop ann",
		"clear_permissions -p shop ann", "clear_password bob", "delete_user ann",
	} {
		ctl(t, passive, strings.Fields(line)...)
	}
	for _, list := range []string{"list_policies", "list_operator_policies", "list_permissions", "list_topic_permissions"} {
		wantOutput(t, passive, "", list, "-q", "-p", "shop")
	}
	wantComplaint(t, passive, "no user 'bob', or a wrong password", "authenticate_user", "bob", "test12")
	wantComplaint(t, passive, "'bob' already exists", "add_user", "bob", "again")
	wantComplaint(t, passive, "no user 'ann'", "change_password", "ann", "back")
	wantComplaint(t, passive, "no user 'ann'", "set_user_tags", "ann")
	wantComplaint(t, passive, `deletes vhost "shop" with 6 queues and 12 messages`, "delete_vhost", "shop")
	ctl(t, passive, "delete_vhost", "shop", "--yes")
	wantOutput(t, passive, "/\n", "list_vhosts", "-s")
}

func TestQueuesAndClientsFromAPassive(t *testing.T) {
	t.Parallel()
	c := lab.New(t, lab.WithPlainDisks())
	_, passive := waitSettled(c)
	client := visitor{from: c.Client, login: administrator}
	conn, channel := client.enter(t)
	const odd = "a/b%2F?\t\x1b[2J"
	for _, queue := range []string{"..", odd} {
		declare(t, channel, queue)
		publish(t, channel, queue, "1", "2")
	}
	_, err := channel.QueueDeclare("work", true, false, false, false, amqp.Table{"x-max-length": int64(1<<53 + 1)})
	must(t, err)
	must(t, channel.QueueBind("work", "key", "amq.direct", false, nil))
	_, err = channel.Consume("work", "worker", false, false, false, false, nil)
	must(t, err)

	pid := strings.TrimSpace(ctl(t, passive, "list_connections", "-s", "pid"))
	channelPID := strings.TrimSpace(ctl(t, passive, "list_channels", "-s", "pid"))
	for line, want := range map[string]string{
		"list_queues":                             "Timeout: 60.0 seconds ...\nListing queues for vhost / ...\nname\tmessages\n..\t2\n" + `a/b%2F?\t\x1b[2J` + "\t2\nwork\t0\n",
		"list_queues -s arguments consumers":      "[]\t0\n[]\t0\n[{\"x-max-length\",9007199254740993}]\t1\n",
		"list_consumers -s":                       "work\t" + channelPID + "\tworker\ttrue\t0\ttrue\t[]\n",
		"list_channels -s connection confirm":     pid + "\ttrue\n",
		"list_connections -s user state protocol": "app\trunning\t{0,9,1}\n",
	} {
		wantOutput(t, passive, want, strings.Fields(line)...)
	}
	for list, line := range map[string]string{"list_bindings": "\namq.direct\texchange\twork\tqueue\tkey\t[]\n", "list_exchanges": "\namq.topic\ttopic\n"} {
		if output := ctl(t, passive, list); !strings.Contains(output, line) {
			t.Errorf("%q is not in:\n%s", line, output)
		}
	}
	var rows []map[string]any
	must(t, json.Unmarshal([]byte(ctl(t, passive, "list_queues", "--formatter", "json", "name", "durable")), &rows))
	if len(rows) != 3 || !reflect.DeepEqual(rows[1], map[string]any{"name": odd, "durable": true}) {
		t.Errorf("got %v", rows)
	}

	wantComplaint(t, passive, "messages_ready", "list_queues", "colour")
	wantComplaint(t, passive, "nowhere", "list_queues", "-p", "nowhere")
	wantComplaint(t, passive, "a name is empty", "purge_queue", "", "--yes")
	wantComplaint(t, passive, `destroys 2 ready messages in queue ".." of vhost "/", and there is no terminal to ask on; add --yes`, "purge_queue", "..")
	wantComplaint(t, passive, "--yes", "delete_queue", odd)
	wantComplaint(t, passive, "not empty", "delete_queue", odd, "--if-empty")
	wantComplaint(t, passive, "in use", "delete_queue", "work", "--if-unused", "--yes")
	wantOutput(t, passive, "Purging queue '..' in vhost '/' ...\nPurged 2 messages.\n", "purge_queue", "..", "--yes")
	wantOutput(t, passive, "Queue was successfully deleted with 2 ready messages\n", "delete_queue", "-q", "-y", odd)
	ctl(t, passive, "delete_queue", "..", "--if-empty")
	wantOutput(t, passive, "work\n", "list_queues", "-s", "name")

	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	ctl(t, passive, "close_connection", pid, "for the night")
	if told := nextFrom(t, closed, "the goodbye"); told == nil || told.Code != amqp.ConnectionForced || !strings.Contains(told.Reason, "for the night") {
		t.Errorf("the client was told %v", told)
	}
	awaitClients := func(count int) {
		c.WaitFor("closed clients to leave", func() bool { return strings.Count(ctl(t, passive, "list_connections", "-s"), "\n") == count })
	}
	awaitClients(0)
	for range 3 {
		client.enter(t)
	}
	wantOutput(t, passive, "Closed 1 connections\n", "close_all_connections", "-q", "--limit", "1", "bye")
	awaitClients(2)
	wantOutput(t, passive, "Closed 2 connections\n", "close_all_connections", "-q", "--global", "bye")
	awaitClients(0)
}
