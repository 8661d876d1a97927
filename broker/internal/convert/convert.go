// Package convert turns AMQP's field tables and message properties into the plain values of
// package admin, which JSON can carry, and back. Its errors are fit to show to an operator.
package convert

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/policy"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// PlainTable returns a copy that has only values that JSON can carry.
func PlainTable(table wire.Table) admin.Table {
	plain := make(admin.Table, len(table))
	for name, value := range table {
		plain[name] = plainValue(value)
	}
	return plain
}

func plainValue(value any) any {
	switch v := value.(type) {
	case wire.Table:
		return PlainTable(v)
	case []any:
		plain := make([]any, len(v))
		for i := range v {
			plain[i] = plainValue(v[i])
		}
		return plain
	case []byte:
		return string(v)
	case wire.Timestamp:
		return uint64(v)
	case wire.Decimal:
		return float64(v.Value) / math.Pow10(int(v.Scale))
	case float32:
		return plainValue(float64(v))
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return fmt.Sprint(v)
		}
	}
	return value
}

// WireTable undoes PlainTable, as far as JSON's types allow.
func WireTable(what string, plain admin.Table) (wire.Table, error) {
	fields, err := policy.Encode(plain)
	var table wire.Table
	if err == nil {
		table, err = wire.DecodeTable([]byte(fields))
	}
	if err != nil {
		return nil, admin.ErrInvalid.Errorf("the %s are not valid: %v", what, err)
	}
	return table, nil
}

// textProperties pairs those that are text.
func textProperties(plain *admin.Properties, p *wire.Properties) map[**string]*[]byte {
	return map[**string]*[]byte{
		&plain.ContentType: &p.ContentType, &plain.ContentEncoding: &p.ContentEncoding, &plain.CorrelationID: &p.CorrelationID,
		&plain.ReplyTo: &p.ReplyTo, &plain.Expiration: &p.Expiration, &plain.MessageID: &p.MessageID,
		&plain.Type: &p.Type, &plain.UserID: &p.UserID, &plain.AppID: &p.AppID, &plain.ClusterID: &p.ClusterID,
	}
}

// ContentHeader returns the payload of a message's header frame.
func ContentHeader(m *admin.Message, maxFrameBytes int) ([]byte, error) {
	plain := &m.Properties
	p := wire.Properties{DeliveryMode: plain.DeliveryMode, Priority: plain.Priority, Timestamp: plain.Timestamp}
	for from, to := range textProperties(plain, &p) {
		if *from != nil {
			*to = append([]byte{}, **from...)
		}
	}
	if plain.Headers != nil {
		headers, err := WireTable("headers", plain.Headers)
		if err != nil {
			return nil, err
		}
		fields, _ := wire.EncodeTable(headers) // it has just been decoded
		p.Headers = append([]byte{}, fields...)
	}
	const basicClass = 60
	header, err := p.Append(binary.BigEndian.AppendUint64([]byte{0, basicClass, 0, 0}, uint64(len(m.Body))))
	if err != nil {
		return nil, admin.ErrInvalid.Errorf("the properties are not valid: %v", err)
	} else if limit := maxFrameBytes - 8; len(header) > limit { // less the frame's own bytes
		return nil, admin.ErrInvalid.Errorf("the properties take %d bytes, and the limit is %d", len(header), limit)
	}
	return header, nil
}

// PlainProperties takes those of a stored message.
func PlainProperties(raw []byte) admin.Properties {
	p, _ := wire.DecodeProperties(raw) // they were checked when they came
	plain := admin.Properties{DeliveryMode: p.DeliveryMode, Priority: p.Priority, Timestamp: p.Timestamp}
	for to, from := range textProperties(&plain, &p) {
		if *from != nil {
			*to = new(string(*from))
		}
	}
	if p.Headers != nil {
		headers, _ := wire.DecodeTable(p.Headers)
		plain.Headers = PlainTable(headers)
	}
	return plain
}
