// Package gate is the one way into the management API. It holds the table of routes,
// and finds out who is asking, and whether they may, before a handler runs.
//
// A [Table] is served in three ways: by [Gate.ForSocket] with no login, by [Gate.ForNetwork] with one, and by
// [Gate.ForPeers]. Follow a request through gate.go: dispatch finds its route, admit audits it, and pass
// serves it here or forwards it to the active.
package gate

import (
	"fmt"
	"net/http"
	"time"
)

// BodyLimit is the most bytes that a request may carry.
type BodyLimit int64

const (
	NoBody    BodyLimit = 0
	SmallBody BodyLimit = 64 << 10
	// Streamed is for a route that carries a file, either way. It has no limit on size or
	// time, and its handler must give up on a client that stalls.
	Streamed BodyLimit = -1
)

// operationTimeout bounds an operation of the broker, with the wait for an active and for the commit.
const operationTimeout = 20 * time.Second

// Audit says what the audit trail keeps of a route's requests.
type Audit struct {
	decided bool
	action  string
	fields  []string
}

// Unaudited is for a route that changes nothing of note.
var Unaudited = Audit{decided: true}

// Audited keeps the action, the names in the path, and these fields of the query
// and the body. Name none that may hold a secret.
func Audited(action string, fields ...string) Audit { return Audit{action != "", action, fields} }

// Route is one line of a Table.
type Route struct {
	Pattern string
	Access  Access
	Serve   http.HandlerFunc
	// Timeout bounds a route that the active serves.
	Timeout time.Duration

	body     BodyLimit
	audit    Audit
	onActive bool
	// harmless is a change that a stale copy may authorise.
	harmless bool
}

// Table lists routes. A route is served by the node that is asked, unless it is added through OnActive.
type Table struct {
	*routeList
	onActive bool
}

type routeList struct {
	routes []*Route
	page   http.Handler
}

// NewTable returns one with no routes.
func NewTable() Table { return Table{routeList: new(routeList)} }

// OnActive returns the same table, for adding routes that every other node passes on to the active.
func (t Table) OnActive() Table { return Table{t.routeList, true} }

// Add takes a pattern as [http.ServeMux] does. Read its wildcards with [Name].
func (t Table) Add(pattern string, access Access, body BodyLimit, audit Audit, serve http.HandlerFunc) *Route {
	if access < Public || access > Peers || !audit.decided {
		panic(fmt.Sprintf("the route %s must say who may use it, and whether it is audited", pattern))
	}
	route := &Route{Pattern: pattern, Access: access, Timeout: operationTimeout, body: body, audit: audit, Serve: serve, onActive: t.onActive}
	t.routes = append(t.routes, route)
	return route
}

// Read adds a GET, which has no body and is not audited.
func (t Table) Read(path string, access Access, serve http.HandlerFunc) *Route {
	return t.Add("GET "+path, access, NoBody, Unaudited, serve)
}

// Mount has page answer each GET outside /api/ that no route takes, with no login.
func (t Table) Mount(page http.Handler) { t.page = page }

// Routes lists all that have been added.
func (t Table) Routes() []*Route { return t.routes }
