package gate

import (
	"context"
	"net/http"
	"slices"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/admin"
)

// Access is who may use a route. Each of RabbitMQ's tags may do all that Management may, and
// Administrator all that any may. Below Monitoring, a route with a {vhost} also needs permissions there.
type Access int

const (
	// Public needs no login.
	Public Access = iota + 1
	Management
	Policymaker
	Monitoring
	Administrator
	// LocalOnly is refused on the network, whoever asks.
	LocalOnly
	// Peers is for other nodes, and exists for nobody else.
	Peers
)

var tags = map[Access]string{Management: "management", Policymaker: "policymaker", Monitoring: "monitoring", Administrator: "administrator"}

// Caller is whom a request is served for. The zero Caller may do nothing.
type Caller struct {
	// User is the broker's, or on the control socket the system's.
	User string
	Tags []string
	// Source is the client's address, or empty on the control socket.
	Source string
	Via    control.Via

	// trusted is set on the control socket and for peers, which may do anything.
	trusted     bool
	permissions map[string]admin.Permission
	credential  credential
}

type callerKey struct{}

// CallerOf takes a handler's context.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

func (c Caller) on(r *http.Request) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), callerKey{}, c))
}

func (c Caller) as(account admin.Account) Caller {
	c.Tags, c.permissions = account.Tags, account.Permissions
	return c
}

// Is reports whether the caller has a level of access.
func (c Caller) Is(level Access) bool {
	has := func(level Access) bool { return slices.Contains(c.Tags, tags[level]) }
	switch {
	case c.trusted || level == Public:
		return true
	case level > Administrator:
		return false
	}
	return has(Administrator) || has(level) || level == Management && (has(Policymaker) || has(Monitoring))
}

// Sees reports whether the caller may list what is in a virtual host.
func (c Caller) Sees(vhost string) bool {
	_, permitted := c.permissions[vhost]
	return permitted || c.Is(Administrator)
}

// Actor names whose permissions the broker is to hold the caller to.
func (c Caller) Actor() string {
	if c.trusted {
		return admin.Unrestricted
	}
	return c.User
}

// Deny returns RabbitMQ's 401. The page gets a 403, since to it a 401 means that its session is over.
func (c Caller) Deny(format string, args ...any) error {
	if c.Via == control.ViaPage {
		return refuse(http.StatusForbidden, control.NotAuthorised, format, args...)
	}
	return refuse(http.StatusUnauthorized, control.NotAuthorised, format, args...)
}

func (c Caller) mayUse(route *Route, r *http.Request) error {
	if route.Access == LocalOnly && !c.trusted {
		return c.Deny("this works only through a node's control socket: run agentctl there, without --url")
	}
	if !c.Is(route.Access) {
		return c.Deny("Not %s user: %q lacks that tag; see agentctl set_user_tags", tags[route.Access], c.User)
	}
	if vhost := Name(r, "vhost"); vhost != "" && route.Access < Monitoring && !c.Sees(vhost) {
		return c.Deny("User not authorised to access virtual host %q; see agentctl set_permissions", vhost)
	}
	return nil
}
