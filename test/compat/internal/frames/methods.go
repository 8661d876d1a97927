package frames

import "strings"

type methodID struct{ class, method uint16 }

// A signature lists a method's fields as name:type, in their order on the wire.
type signature struct {
	id     methodID
	fields string
}

const (
	closeFields        = "reply-code:short reply-text:shortstr class-id:short method-id:short"
	tuneFields         = "channel-max:short frame-max:long heartbeat:short"
	exchangeBindFields = "ticket:short destination:shortstr source:shortstr routing-key:shortstr no-wait:bit arguments:table"

	propertyFields = "content-type:shortstr content-encoding:shortstr headers:table delivery-mode:octet priority:octet " +
		"correlation-id:shortstr reply-to:shortstr expiration:shortstr message-id:shortstr timestamp:longlong " +
		"type:shortstr user-id:shortstr app-id:shortstr cluster-id:shortstr"
)

var signatures = map[string]signature{
	"connection.start":     {methodID{10, 10}, "major:octet minor:octet server-properties:table mechanisms:longstr locales:longstr"},
	"connection.start-ok":  {methodID{10, 11}, "client-properties:table mechanism:shortstr response:longstr locale:shortstr"},
	"connection.tune":      {methodID{10, 30}, tuneFields},
	"connection.tune-ok":   {methodID{10, 31}, tuneFields},
	"connection.open":      {methodID{10, 40}, "virtual-host:shortstr capabilities:shortstr insist:bit"},
	"connection.open-ok":   {methodID{10, 41}, "known-hosts:shortstr"},
	"connection.close":     {methodID{10, 50}, closeFields},
	"connection.close-ok":  {methodID{10, 51}, ""},
	"connection.blocked":   {methodID{10, 60}, "reason:shortstr"},
	"connection.unblocked": {methodID{10, 61}, ""},

	"channel.open":     {methodID{20, 10}, "out-of-band:shortstr"},
	"channel.open-ok":  {methodID{20, 11}, "channel-id:longstr"},
	"channel.flow":     {methodID{20, 20}, "active:bit"},
	"channel.flow-ok":  {methodID{20, 21}, "active:bit"},
	"channel.close":    {methodID{20, 40}, closeFields},
	"channel.close-ok": {methodID{20, 41}, ""},

	"access.request":    {methodID{30, 10}, "realm:shortstr exclusive:bit passive:bit active:bit write:bit read:bit"},
	"access.request-ok": {methodID{30, 11}, "ticket:short"},

	"exchange.declare": {methodID{40, 10},
		"ticket:short exchange:shortstr type:shortstr passive:bit durable:bit auto-delete:bit internal:bit no-wait:bit arguments:table"},
	"exchange.declare-ok": {methodID{40, 11}, ""},
	"exchange.delete":     {methodID{40, 20}, "ticket:short exchange:shortstr if-unused:bit no-wait:bit"},
	"exchange.delete-ok":  {methodID{40, 21}, ""},
	"exchange.bind":       {methodID{40, 30}, exchangeBindFields},
	"exchange.bind-ok":    {methodID{40, 31}, ""},
	"exchange.unbind":     {methodID{40, 40}, exchangeBindFields},
	"exchange.unbind-ok":  {methodID{40, 51}, ""},

	"queue.declare": {methodID{50, 10},
		"ticket:short queue:shortstr passive:bit durable:bit exclusive:bit auto-delete:bit no-wait:bit arguments:table"},
	"queue.declare-ok": {methodID{50, 11}, "queue:shortstr message-count:long consumer-count:long"},
	"queue.bind":       {methodID{50, 20}, "ticket:short queue:shortstr exchange:shortstr routing-key:shortstr no-wait:bit arguments:table"},
	"queue.bind-ok":    {methodID{50, 21}, ""},
	"queue.purge":      {methodID{50, 30}, "ticket:short queue:shortstr no-wait:bit"},
	"queue.purge-ok":   {methodID{50, 31}, "message-count:long"},
	"queue.delete":     {methodID{50, 40}, "ticket:short queue:shortstr if-unused:bit if-empty:bit no-wait:bit"},
	"queue.delete-ok":  {methodID{50, 41}, "message-count:long"},
	"queue.unbind":     {methodID{50, 50}, "ticket:short queue:shortstr exchange:shortstr routing-key:shortstr arguments:table"},
	"queue.unbind-ok":  {methodID{50, 51}, ""},

	"basic.qos":    {methodID{60, 10}, "prefetch-size:long prefetch-count:short global:bit"},
	"basic.qos-ok": {methodID{60, 11}, ""},
	"basic.consume": {methodID{60, 20},
		"ticket:short queue:shortstr consumer-tag:shortstr no-local:bit no-ack:bit exclusive:bit no-wait:bit arguments:table"},
	"basic.consume-ok":    {methodID{60, 21}, "consumer-tag:shortstr"},
	"basic.cancel":        {methodID{60, 30}, "consumer-tag:shortstr no-wait:bit"},
	"basic.cancel-ok":     {methodID{60, 31}, "consumer-tag:shortstr"},
	"basic.publish":       {methodID{60, 40}, "ticket:short exchange:shortstr routing-key:shortstr mandatory:bit immediate:bit"},
	"basic.return":        {methodID{60, 50}, "reply-code:short reply-text:shortstr exchange:shortstr routing-key:shortstr"},
	"basic.deliver":       {methodID{60, 60}, "consumer-tag:shortstr delivery-tag:longlong redelivered:bit exchange:shortstr routing-key:shortstr"},
	"basic.get":           {methodID{60, 70}, "ticket:short queue:shortstr no-ack:bit"},
	"basic.get-ok":        {methodID{60, 71}, "delivery-tag:longlong redelivered:bit exchange:shortstr routing-key:shortstr message-count:long"},
	"basic.get-empty":     {methodID{60, 72}, "cluster-id:shortstr"},
	"basic.ack":           {methodID{60, 80}, "delivery-tag:longlong multiple:bit"},
	"basic.reject":        {methodID{60, 90}, "delivery-tag:longlong requeue:bit"},
	"basic.recover-async": {methodID{60, 100}, "requeue:bit"},
	"basic.recover":       {methodID{60, 110}, "requeue:bit"},
	"basic.recover-ok":    {methodID{60, 111}, ""},
	"basic.nack":          {methodID{60, 120}, "delivery-tag:longlong multiple:bit requeue:bit"},

	"confirm.select":    {methodID{85, 10}, "no-wait:bit"},
	"confirm.select-ok": {methodID{85, 11}, ""},

	"tx.select":      {methodID{90, 10}, ""},
	"tx.select-ok":   {methodID{90, 11}, ""},
	"tx.commit":      {methodID{90, 20}, ""},
	"tx.commit-ok":   {methodID{90, 21}, ""},
	"tx.rollback":    {methodID{90, 30}, ""},
	"tx.rollback-ok": {methodID{90, 31}, ""},
}

var methodNames = func() map[methodID]string {
	names := make(map[methodID]string)
	for name, s := range signatures {
		names[s.id] = name
	}
	return names
}()

type field struct{ name, kind string }

func fieldsOf(list string) []field {
	var fields []field
	for word := range strings.FieldsSeq(list) {
		name, kind, _ := strings.Cut(word, ":")
		fields = append(fields, field{name, kind})
	}
	return fields
}

func hasContent(method string) bool {
	return method == "basic.publish" || method == "basic.return" || method == "basic.deliver" || method == "basic.get-ok"
}

// widths are the sizes of the integer types of methods and properties, in bytes.
var widths = map[string]int{"octet": 1, "short": 2, "long": 4, "longlong": 8}

// tagged lists the types of table values that are written as {name=bits}.
var tagged = []struct {
	name  string
	tag   byte
	width int
}{
	{"int8", 'b', 1}, {"uint8", 'B', 1}, {"int16", 's', 2}, {"uint16", 'u', 2}, {"int32", 'I', 4}, {"uint32", 'i', 4},
	{"float32", 'f', 4}, {"decimal", 'D', 5}, {"timestamp", 'T', 8}, {"void", 'V', 0},
}
