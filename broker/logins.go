package broker

import "github.com/warrenmq/warren/broker/internal/server"

// FollowedVersion is that of the RabbitMQ whose behaviour Warren follows.
const FollowedVersion = server.RabbitMQVersion

// Logins is told of each client's attempt to log in, and may slow it down.
type Logins = server.Logins
