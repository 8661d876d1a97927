package api

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker/admin"
)

func TestTopologyAndMessages(t *testing.T) {
	_, as := serve(t)
	want := as("root")
	for _, code := range []int{201, 204} {
		want(`PUT /api/exchanges/%2F/x {"type": "topic", "durable": "true", "arguments": []}`, code, "")
		want(`PUT /api/queues/%2F/q {"durable": true, "arguments": {"x-max-length": 9007199254740993}}`, code, "")
	}
	want(`GET /api/queues/%2F/q?columns=arguments,consumer_details`, 200, `{"arguments":{"x-max-length":9007199254740993},"consumer_details":[]}`)
	want(`PUT /api/exchanges/%2F/x {"type": "direct", "durable": true}`, 400, "inequivalent arg 'type'")
	want(`PUT /api/exchanges/%2F/y {"type": "x-random"}`, 400, "unknown exchange type")
	want(`PUT /api/queues/%2F/r {"durable": "yes"}`, 400, "neither true nor false")
	want(`PUT /api/queues/absent/r`, 404, "no vhost")
	want(`GET /api/exchanges/%2F/amq.default`, 200, `"name":""`)

	want(`POST /api/bindings/%2F/e/x/q/q {"routing_key": "a.#"}`, 201, "")
	want(`POST /api/bindings/%2F/e/amq.direct/e/x`, 201, "")
	want(`POST /api/bindings/%2F/e/x/q/absent`, 404, "no queue")
	want(`GET /api/bindings/%2F/e/x/q/q/a.%2523`, 200, `"properties_key":"a.%23"`)
	want(`GET /api/queues/%2F/q/bindings?columns=source`, 200, `[{"source":""},{"source":"x"}]`)
	want(`GET /api/exchanges/%2F/x/bindings/source?columns=destination`, 200, `[{"destination":"q"}]`)
	want(`GET /api/exchanges/%2F/x/bindings/destination?columns=source`, 200, `[{"source":"amq.direct"}]`)

	const publish = `POST /api/exchanges/%2F/x/publish `
	want(publish+`{"routing_key": "a", "payload": "/w==", "payload_encoding": "base64", "properties": {"priority": "2", "headers": {"n": 1}}}`, 200, `{"routed":true}`)
	want(publish+`{"routing_key": "a", "payload": "`+base64.StdEncoding.EncodeToString([]byte(strings.Repeat("é", 1<<20)))+`", "payload_encoding": "base64"}`, 200, `{"routed":true}`)
	want(publish+`{"routing_key": "b", "payload": "", "payload_encoding": "string", "properties": []}`, 200, `{"routed":false}`)
	want(publish+`{"routing_key": "a", "payload": "", "payload_encoding": "hex"}`, 400, "use string or base64")
	want(publish+`{"routing_key": "a", "payload": "", "payload_encoding": "string", "properties": {"user_id": "bob"}}`, 400, "authenticated user was 'root'")
	const get = `POST /api/queues/%2F/q/get `
	want(get+`{"count": "1", "ackmode": "ack_requeue_false", "encoding": "auto"}`, 200,
		`[{"payload_bytes":1,"redelivered":false,"exchange":"x","routing_key":"a","message_count":1,"properties":{"headers":{"n":1},"priority":2},"payload":"/w==","payload_encoding":"base64"}]`)
	want(get+`{"count": 5, "ackmode": "ack_requeue_true", "encoding": "auto", "truncate": 4}`, 200, `"payload":"éé","payload_encoding":"string"`)
	want(get+`{"count": 1, "requeue": true, "encoding": "auto"}`, 400, "the ack mode cannot be")
	want(`GET /api/vhosts?columns=messages,message_stats.publish`, 200, `[{"message_stats":{"publish":3},"messages":1}]`)
	want(`GET /api/aliveness-test/%2F`, 200, `{"status":"ok"}`)

	want(`POST /api/warren/policies/%2F/p/preview {"pattern": "^q", "priority": "1", "definition": {"expires": 9000}}`, 200, `{"queues":[{"name":"q","from":"","to":"p"`)
	want(`POST /api/warren/operator-policies/%2F/p/preview?clear=true`, 404, "no policy")
	want(`DELETE /api/exchanges/%2F/x?if-unused=true`, 400, "in use")
	want(`DELETE /api/bindings/%2F/e/x/q/q/a.%23`, 204, "")
	want(`DELETE /api/bindings/%2F/e/amq.direct/e/x/~`, 204, "")
	want(`DELETE /api/bindings/%2F/e/amq.direct/e/x/~`, 404, "no binding")
	want(`DELETE /api/exchanges/%2F/x?if-unused=true`, 204, "")
}

func TestLimitsParametersAndWhoMayChangeThem(t *testing.T) {
	_, as := serve(t)
	root, ann := as("root"), as("ann")
	root(`PUT /api/users/ann {"password": "ann", "tags": "policymaker"}`, 201, "")
	root(`GET /api/users/without-permissions?columns=name`, 200, `[{"name":"ann"}]`)
	root(`PUT /api/permissions/%2F/ann {"configure": "^a", "write": "", "read": ""}`, 201, "")
	root(`PUT /api/vhost-limits/%2F/max-queues {"value": "1"}`, 204, "")
	root(`PUT /api/vhost-limits/%2F/max-cats {"value": 1}`, 400, "there is no limit")
	root(`PUT /api/user-limits/root {"max-channels": 5, "max-connections": 6}`, 204, "")
	root(`DELETE /api/user-limits/root/max-channels`, 204, "")
	root(`GET /api/user-limits`, 200, `[{"user":"root","value":{"max-connections":6}}]`)
	root(`GET /api/users/root?columns=limits`, 200, `{"limits":{"max-connections":6}}`)
	ann(`GET /api/user-limits`, 200, `[]`)
	ann(`GET /api/user-limits/root`, 401, "only an administrator")

	ann(`PUT /api/queues/%2F/b`, 401, "configure access to queue 'b'")
	ann(`PUT /api/queues/%2F/a`, 201, "")
	ann(`PUT /api/queues/%2F/a2`, 400, "queue limit in vhost '/' (1) is reached")
	ann(`DELETE /api/queues/%2F/a/contents`, 401, "read access")
	ann(`GET /api/connections/username/root`, 401, "their own connections")
	ann(`DELETE /api/connections/username/ann`, 204, "")
	ann(`GET /api/parameters`, 200, `[{"vhost":"/","component":"vhost-limits","name":"limits","value":{"max-queues":1}}]`)
	ann(`DELETE /api/parameters/vhost-limits/%2F/limits`, 401, "only an administrator")
	ann(`PUT /api/parameters/vhost-limits/%2F/limits {"value": {}}`, 401, "only an administrator")
	ann(`PUT /api/parameters/shovel/%2F/s {"value": {}}`, 400, "needs src-uri and dest-uri")
	ann(`PUT /api/global-parameters/cluster_name {"value": "mine"}`, 401, "only an administrator")
	ann(`PUT /api/global-parameters/g {}`, 400, "needs a value")
	ann(`PUT /api/global-parameters/g {"value": [1, 2]}`, 201, "")
	ann(`GET /api/global-parameters/g`, 200, `{"name":"g","value":[1,2]}`)
	const digests = "/api/global-parameters/imported_definition_hash_value"
	root(`PUT `+digests+` {"value": {}}`, 201, "")
	ann(`GET /api/global-parameters?columns=name`, 200, `[{"name":"g"}]`)
	ann(`GET `+digests, 404, "no global parameter")
	ann(`PUT `+digests+` {"value": 1}`, 401, "only an administrator")
	ann(`DELETE `+digests, 401, "only an administrator")
	root(`GET `+digests, 200, `"value":{}`)
	root(`PUT /api/cluster-name {"name": "shop"}`, 204, "")
	ann(`GET /api/cluster-name`, 200, `{"name":"shop"}`)
	root(`POST /api/users/bulk-delete {"users": ["ann", "nobody"]}`, 204, "")
	root(`GET /api/users/ann`, 404, "no user")
}

func TestAGuardInTheQueryIsNeverOverlooked(t *testing.T) {
	_, as := serve(t)
	want := as("root")
	want(`PUT /api/queues/%2F/q`, 201, "")
	want(`DELETE /api/queues/%2F/q?if-empty=true;if-unused=true`, 400, "the query cannot be read")
	want(`POST /api/definitions/%2F?dry_run=true% {"queues": [{"name": "r"}]}`, 400, "the query cannot be read")
	want(`GET /api/queues?columns=name`, 200, `[{"name":"q"}]`)
	for _, route := range []string{"PUT /api/warren/mode", "POST /api/warren/rebalance", "POST /api/rebalance/queues"} {
		want(route+`?dry_run=true {}`, 400, "takes no query")
	}
}

func TestLinksAreTheirCreatorsAndShowNoPassword(t *testing.T) {
	service, as := serve(t)
	root, ann := as("root"), as("ann")
	root(`PUT /api/users/ann {"password": "ann", "tags": "policymaker"}`, 201, "")
	root(`PUT /api/vhosts/other`, 201, "")
	root(`PUT /api/permissions/%2F/ann {"configure": "", "write": "", "read": ""}`, 201, "")
	const value = `"value": {"paused": true, "src-queue": "q", "dest-uri": "amqp://app:hunter2@", "src-uri": `
	ann(`PUT /api/parameters/shovel/%2F/s {`+value+`"amqp:///other"}}`, 401, "only its creator's permissions")
	ann(`PUT /api/parameters/shovel/%2F/s {"creator": "root", `+value+`"amqp://"}}`, 201, "")
	root(`PUT /api/parameters/shovel/other/t {"creator": "ann", `+value+`"amqp://"}}`, 201, "")
	root(`POST /api/definitions/%2F {"parameters": [{"component": "federation-upstream", "name": "u", "value": {"uri": "amqp://", "paused": true}}]}`, 204, "")
	root(`PUT /api/policies/%2F/p {"pattern": "^amq.topic$", "definition": {"federation-upstream": "u"}}`, 201, "")
	root(`GET /api/parameters?columns=name,creator`, 200, `[{"creator":"root","name":"u"},{"creator":"ann","name":"s"},{"creator":"ann","name":"t"}]`)
	ann(`GET /api/parameters/shovel/%2F/s`, 200, `"dest-uri":"amqp://app:********@"`)
	root(`GET /api/definitions/%2F`, 200, `"creator":"ann"`)

	var status admin.LinkStatus
	for deadline := time.Now().Add(time.Minute); len(status.Federation) == 0; time.Sleep(time.Millisecond) {
		var err error
		if status, err = service.Links().Status(t.Context(), ""); err != nil || time.Now().After(deadline) {
			t.Fatalf("no federation link has come: %v", err)
		}
	}
	ann(`GET /api/shovels?columns=name,state,dest_uri`, 200, `[{"dest_uri":"amqp:///%2F","name":"s","state":"paused"}]`)
	ann(`GET /api/shovels/other`, 401, "not authorised")
	root(`GET /api/shovels/absent`, 404, "no vhost")
	root(`GET /api/shovels/vhost/other/t`, 200, `"src_queue":"q"`)
	ann(`GET /api/federation-links/%2F?columns=exchange,status`, 200, `[{"exchange":"amq.topic","status":"paused"}]`)
	ann(`DELETE /api/federation-links/vhost/%2F/`+status.Federation[0].ID+`/n1/restart`, 204, "")
	root(`DELETE /api/federation-links/vhost/other/`+status.Federation[0].ID+`/n1/restart`, 404, "no link")
	ann(`DELETE /api/shovels/vhost/%2F/s/restart`, 204, "")
	ann(`DELETE /api/shovels/vhost/%2F/s`, 204, "")
	ann(`GET /api/parameters/shovel/%2F/s`, 404, "no parameter")
}
