package server

import "net"

// fromMonitor reports whether the listener vouches for a socket as the node's own
// monitor. That needs no login, and does not count as a connection.
func fromMonitor(socket net.Conn) bool {
	for layer := range layers(socket) {
		if _, marked := layer.(interface{ FromMonitor() }); marked {
			return true
		}
	}
	return false
}

// Crowded reports whether so many sockets are logging in that the next must wait.
func (s *Server) Crowded() bool { return len(s.lobby.taken) >= cap(s.lobby.taken)/2 }
