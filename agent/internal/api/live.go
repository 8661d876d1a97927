package api

import (
	"cmp"

	"github.com/warrenmq/warren/broker/admin"
)

func addLiveRoutes(handle func(string, route)) {
	for what, serve := range map[string]route{
		"queues":    list(admin.Broker.Queues),
		"exchanges": list(admin.Broker.Exchanges),
		"bindings":  list(admin.Broker.Bindings),
		"consumers": list(admin.Broker.Consumers),
	} {
		handle("GET /api/"+what, serve)
		handle("GET /api/"+what+"/{vhost}", serve)
	}
	for what, serve := range map[string]route{
		"connections": list(admin.Broker.Connections),
		"channels":    list(admin.Broker.Channels),
	} {
		handle("GET /api/"+what, serve)
		handle("GET /api/vhosts/{vhost}/"+what, serve)
	}

	handle("GET /api/queues/{vhost}/{name}", func(r request) (any, error) { return r.mirroring.Queue(r.ctx, r.vhost(), r.name("name")) })
	handle("DELETE /api/queues/{vhost}/{name}", func(r request) (any, error) {
		if err := cmp.Or(r.checkFlag("if-empty"), r.checkFlag("if-unused")); err != nil {
			return nil, err
		}
		only := admin.DeleteConditions{IfEmpty: r.flag("if-empty"), IfUnused: r.flag("if-unused")}
		return r.counted(r.broker.DeleteQueue(r.ctx, r.vhost(), r.name("name"), only))
	})
	handle("DELETE /api/queues/{vhost}/{name}/contents", func(r request) (any, error) {
		return r.counted(r.broker.PurgeQueue(r.ctx, r.vhost(), r.name("name")))
	})
	handle("DELETE /api/connections/{name}", func(r request) (any, error) {
		reason := cmp.Or(r.Header.Get("X-Reason"), r.URL.Query().Get("reason"), "closed by an operator")
		return nil, r.broker.CloseConnection(r.ctx, r.name("name"), reason)
	})
}

// counted answers with no body, as RabbitMQ does, unless Warren's own count=true asks for one.
func (r request) counted(messages int, err error) (any, error) {
	if !r.flag("count") {
		return nil, err
	}
	return map[string]int{"messages": messages}, err
}
