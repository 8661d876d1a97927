package etcd

import (
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// isSilence tells an endpoint that is away from one that says what is wrong.
// gRPC passes on a failed handshake only as text.
func isSilence(err error) bool {
	return errors.Is(err, errNoAnswer) || status.Code(err) == codes.Unavailable && !strings.Contains(err.Error(), "tls: ")
}

// Trouble says why a request failed, in words that stay the same throughout an outage.
func Trouble(err error) string {
	if isSilence(err) {
		return "no endpoint answers"
	}
	return cause(err)
}

// cause takes off gRPC's wrappings.
func cause(err error) string {
	text := strings.TrimPrefix(err.Error(), "etcd: ")
	for _, wrapping := range []string{"desc = ", "transport: ", "Error while dialing: "} {
		if at := strings.LastIndex(text, wrapping); at >= 0 {
			text = text[at+len(wrapping):]
		}
	}
	return strings.Trim(text, `"\`)
}
