package control

// The routes for load balancers, on listeners.http. Each answers GET with 200 or 503, and needs no login.
const (
	// LiveRoute passes while warrend runs.
	LiveRoute = "/health/live"
	// ClientsRoute passes while the node accepts AMQP clients.
	ClientsRoute = "/health/clients"
	// ActiveRoute passes on the active.
	ActiveRoute = "/health/active"
)
