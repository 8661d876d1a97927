package settings

import (
	"bytes"
	"strconv"
	"time"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// Expiration reads a message's expiration property, which is nil if absent.
func Expiration(property []byte) (time.Duration, *wire.Exception) {
	if property == nil {
		return Forever, nil
	}
	unsigned := property
	if len(property) > 0 && (property[0] == '+' || property[0] == '-') {
		unsigned = property[1:]
	}
	leftover := bytes.TrimLeft(unsigned, "0123456789")
	switch ms, _ := strconv.ParseInt(string(property), 10, 64); { // out of range gives the nearest value
	case len(leftover) == len(unsigned):
		return 0, refuse("invalid expiration '%s': no_integer", property)
	case len(leftover) > 0:
		return 0, refuse("invalid expiration '%s': {leftover_string,%q}", property, leftover)
	case ms < 0:
		return 0, refuse("invalid expiration '%s': {value_negative,%[1]s}", property)
	case ms > maxMilliseconds:
		return 0, refuse("invalid expiration '%s': {value_too_large,%[1]s}", property)
	default:
		return time.Duration(ms) * time.Millisecond, nil
	}
}
