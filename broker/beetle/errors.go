package beetle

import "errors"

// Test for these with errors.Is.
var (
	// ErrClosed is what a client returns once Close has been called.
	ErrClosed = errors.New("the client is closed")
	// ErrUnroutable is in the error of Publish if a server had no queue for the message.
	ErrUnroutable = errors.New("no queue is bound for the message")

	// ErrExpired says that a message is past its Expires, or came without one.
	ErrExpired = errors.New("the message has expired")
	// ErrMalformed says that a message's headers or ID are not as Beetle writes them.
	ErrMalformed = errors.New("the message is malformed")
	// ErrGaveUp says that a message gets no more attempts. The handler's last error, if known, is wrapped too.
	ErrGaveUp = errors.New("gave up on the message")
)

var (
	errTimeout = errors.New("no answer within Config.Timeout")
	errRetired = errors.New("the server is no longer in use")
	errLate    = errors.New("the store answered so late that the run could outlast its lease")
	errNacked  = errors.New("the server did not accept the message")
)
