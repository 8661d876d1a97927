package admin

import "fmt"

// Kind is a class of error, to be tested for with errors.Is.
type Kind string

// The kinds of error.
const (
	ErrNotFound Kind = "not_found"
	ErrInvalid  Kind = "bad_request"
	ErrExists   Kind = "already_exists"
	// ErrNotAuthorised is what the acting user may not do.
	ErrNotAuthorised Kind = "not_authorised"
	// ErrRefused is a wrong password, or a condition that does not hold.
	ErrRefused Kind = "refused"
)

func (k Kind) Error() string { return string(k) }

// Errorf returns an [*Error] of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return &Error{Kind: k, Reason: fmt.Sprintf(format, args...)}
}

// Error says why an operation changed nothing. It survives a trip through JSON.
type Error struct {
	Kind   Kind   `json:"error"`
	Reason string `json:"reason"`
}

func (e *Error) Error() string { return e.Reason }
func (e *Error) Unwrap() error { return e.Kind }
