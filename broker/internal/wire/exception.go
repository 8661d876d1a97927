package wire

import (
	"fmt"
	"strings"
)

// Code is an AMQP reply code.
type Code uint16

// The reply codes.
const (
	ReplySuccess       Code = 200
	ContentTooLarge    Code = 311
	NoRoute            Code = 312
	NoConsumers        Code = 313
	ConnectionForced   Code = 320
	InvalidPath        Code = 402
	AccessRefused      Code = 403
	NotFound           Code = 404
	ResourceLocked     Code = 405
	PreconditionFailed Code = 406
	FrameError         Code = 501
	SyntaxError        Code = 502
	CommandInvalid     Code = 503
	ChannelError       Code = 504
	UnexpectedFrame    Code = 505
	ResourceError      Code = 506
	NotAllowed         Code = 530
	NotImplemented     Code = 540
	InternalError      Code = 541
)

var codeNames = map[Code]string{
	ReplySuccess:       "REPLY_SUCCESS",
	ContentTooLarge:    "CONTENT_TOO_LARGE",
	NoRoute:            "NO_ROUTE",
	NoConsumers:        "NO_CONSUMERS",
	ConnectionForced:   "CONNECTION_FORCED",
	InvalidPath:        "INVALID_PATH",
	AccessRefused:      "ACCESS_REFUSED",
	NotFound:           "NOT_FOUND",
	ResourceLocked:     "RESOURCE_LOCKED",
	PreconditionFailed: "PRECONDITION_FAILED",
	FrameError:         "FRAME_ERROR",
	SyntaxError:        "SYNTAX_ERROR",
	CommandInvalid:     "COMMAND_INVALID",
	ChannelError:       "CHANNEL_ERROR",
	UnexpectedFrame:    "UNEXPECTED_FRAME",
	ResourceError:      "RESOURCE_ERROR",
	NotAllowed:         "NOT_ALLOWED",
	NotImplemented:     "NOT_IMPLEMENTED",
	InternalError:      "INTERNAL_ERROR",
}

// String returns the name that starts a reply text.
func (c Code) String() string {
	if name, ok := codeNames[c]; ok {
		return name
	}
	return fmt.Sprintf("CODE_%d", uint16(c))
}

// ClosesConnection reports whether an error with this code ends the whole
// connection, rather than the channel that it arose on.
func (c Code) ClosesConnection() bool {
	return c >= FrameError || c == ConnectionForced || c == InvalidPath
}

// Exception is an error that the peer is told of in a close method.
type Exception struct {
	Code   Code
	Detail string
	Cause  MethodID // zero if no method caused it
}

// Errorf makes an Exception.
func Errorf(code Code, format string, args ...any) *Exception {
	return &Exception{Code: code, Detail: fmt.Sprintf(format, args...)}
}

func (e *Exception) Error() string { return e.Code.String() + " - " + e.Detail }

// ConnectionClose returns the method that ends a connection with this error.
func (e *Exception) ConnectionClose() *ConnectionClose {
	return &ConnectionClose{ReplyCode: e.Code, ReplyText: e.replyText(), Cause: e.Cause}
}

// ChannelClose returns the method that ends a channel with this error.
func (e *Exception) ChannelClose() *ChannelClose {
	return &ChannelClose{ReplyCode: e.Code, ReplyText: e.replyText(), Cause: e.Cause}
}

// Exception undoes [Exception.ChannelClose].
func (m *ChannelClose) Exception() *Exception {
	return &Exception{Code: m.ReplyCode, Detail: strings.TrimPrefix(m.ReplyText, m.ReplyCode.String()+" - "), Cause: m.Cause}
}

func (e *Exception) replyText() string {
	const ellipsis = "..."
	text := e.Error()
	if len(text) <= maxShortStringBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxShortStringBytes-len(ellipsis)], "") + ellipsis
}
