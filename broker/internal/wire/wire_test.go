package wire

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func drawBytes(t *rapid.T) []byte {
	return append([]byte{}, rapid.SliceOfN(rapid.Byte(), 0, maxShortStringBytes).Draw(t, "bytes")...)
}

func drawValue(t *rapid.T, depth int) any {
	kinds := []func() any{
		func() any { return nil },
		func() any { return rapid.Bool().Draw(t, "bool") },
		func() any { return rapid.Int64().Draw(t, "int") },
		func() any { return rapid.Float32().Draw(t, "float") },
		func() any { return rapid.Float64().Draw(t, "double") },
		func() any { return rapid.Make[Decimal]().Draw(t, "decimal") },
		func() any { return Timestamp(rapid.Uint64().Draw(t, "time")) },
		func() any { return string(drawBytes(t)) },
		func() any { return drawBytes(t) },
	}
	if depth < 3 {
		kinds = append(kinds,
			func() any { return drawTable(t, depth+1) },
			func() any { return []any{drawValue(t, depth+1), drawValue(t, depth+1)} })
	}
	return kinds[rapid.IntRange(0, len(kinds)-1).Draw(t, "kind")]()
}

func drawTable(t *rapid.T, depth int) Table {
	table := Table{}
	for range rapid.IntRange(0, 4).Draw(t, "fields") {
		table[string(drawBytes(t))] = drawValue(t, depth)
	}
	return table
}

func fill(t *rapid.T, fields reflect.Value) {
	for _, field := range fields.Fields() {
		if !field.CanSet() {
			continue
		}
		switch field.Kind() {
		case reflect.Bool:
			field.SetBool(rapid.Bool().Draw(t, "flag"))
		case reflect.String:
			field.SetString(string(drawBytes(t)))
		case reflect.Slice:
			field.SetBytes(drawBytes(t))
		case reflect.Map:
			field.Set(reflect.ValueOf(drawTable(t, 0)))
		default:
			field.SetUint(rapid.Uint64().Draw(t, "number"))
		}
	}
}

func encoded(t rapid.TB, add func(e *Encoder)) []byte {
	var e Encoder
	var out bytes.Buffer
	add(&e)
	if err := e.Flush(&out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestEveryMethodSurvivesARoundTrip(t *testing.T) {
	if len(methods) != 66 {
		t.Fatalf("%d methods have distinct ids, want 66", len(methods))
	}
	rapid.Check(t, func(t *rapid.T) {
		var decoder Decoder
		for _, id := range slices.Sorted(maps.Keys(methods)) {
			sent := methods[id].blank()
			fill(t, reflect.ValueOf(sent).Elem())
			stream := encoded(t, func(e *Encoder) { e.Method(7, sent) })
			frame, err := NewReader(iotest.HalfReader(bytes.NewReader(stream)), 1<<17).Next()
			if err != nil || frame.Channel != 7 {
				t.Fatalf("%v: frame %+v, error %v", id, frame, err)
			}
			if got, bad := decoder.Method(frame.Payload); bad != nil || !reflect.DeepEqual(got, sent) {
				t.Fatalf("%v: sent %+v, got %+v, error %v", id, sent, got, bad)
			}
			if _, bad := decoder.Method(frame.Payload[:len(frame.Payload)-1]); bad == nil {
				t.Fatalf("%v was accepted with a byte missing", id)
			}
		}
	})
}

func TestPropertiesSurviveARoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var sent Properties
		fill(t, reflect.ValueOf(&sent).Elem())
		headers := drawTable(t, 0)
		fields, err := EncodeTable(headers)
		if err != nil {
			t.Fatal(err)
		}
		sent.Headers = fields
		for _, field := range reflect.ValueOf(&sent).Elem().Fields() {
			if field.CanSet() && rapid.Bool().Draw(t, "absent") {
				field.SetZero()
			}
		}
		raw, err := sent.Append(nil)
		got, bad := DecodeProperties(raw)
		if err != nil || bad != nil || !reflect.DeepEqual(got, sent) {
			t.Fatalf("sent %+v, got %+v, errors %v and %v", sent, got, err, bad)
		}
		for name, value := range headers {
			if f, found := Lookup(got.Headers, name); found != (sent.Headers != nil) || found && !reflect.DeepEqual(f.Value(), value) {
				t.Fatalf("header %q is %v, want %v", name, f, value)
			}
		}
	})
}

func TestAPropertyThatWasSentAsZeroStays(t *testing.T) {
	raw := []byte{0x08, 0x00, 0} // priority 0
	p, _ := DecodeProperties(raw)
	if again, err := p.Append(nil); err != nil || !bytes.Equal(again, raw) {
		t.Errorf("got %v, error %v", again, err)
	}
}

func TestIntegersDecodeByValue(t *testing.T) {
	for raw, want := range map[string]int64{
		"b\xff": -1, "B\xff": 255, "s\xff\xfe": -2, "u\xff\xfe": 65534,
		"I\xff\xff\xff\xfd": -3, "i\xff\xff\xff\xfd": 1<<32 - 3, "L\x00\x00\x00\x00\x00\x00\x00\x09": 9,
	} {
		if got, err := DecodeTable([]byte("\x01n" + raw)); err != nil || got["n"] != want {
			t.Errorf("%q decoded to %v, %v; want %d", raw, got, err, want)
		}
	}
}

func TestNestingIsLimited(t *testing.T) {
	table := Table{}
	for depth := 1; depth <= MaxTableDepth+1; depth++ {
		fields, _ := EncodeTable(table)
		raw, _ := (&Properties{Headers: append([]byte{}, fields...)}).Append(nil)
		_, err := DecodeTable(fields)
		_, bad := DecodeProperties(raw)
		if tooDeep := depth > MaxTableDepth; (err != nil) != tooDeep || (bad != nil) != tooDeep {
			t.Fatalf("at depth %d: errors %v and %v", depth, err, bad)
		}
		table = Table{"inner": table}
	}
}

func TestBadFramingIsAFrameError(t *testing.T) {
	for name, stream := range map[string]string{
		"unknown type": "\x09\x00\x00\x00\x00\x00\x00\xce",
		"too large":    "\x03\x00\x01\xff\xff\xff\xff",
		"no end":       "\x08\x00\x00\x00\x00\x00\x00\x00",
	} {
		_, err := NewReader(strings.NewReader(stream), MinFrameBytes).Next()
		if bad, ok := errors.AsType[*Exception](err); !ok || bad.Code != FrameError {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestLongTextIsCutOrRefused(t *testing.T) {
	long := strings.Repeat("é", 200)
	encoded(t, func(e *Encoder) { e.Method(1, Errorf(NotFound, "%s", long).ChannelClose()) })
	var e Encoder
	e.Method(1, &QueueDeclare{Queue: long})
	if err := e.Flush(io.Discard); err == nil {
		t.Error("a name of 400 bytes was encoded")
	}
}

func TestAMessageCostsNoAllocation(t *testing.T) {
	var (
		encoder Encoder
		decoder Decoder
		stream  bytes.Buffer
	)
	reader := NewReader(&stream, MinFrameBytes)
	headers, _ := EncodeTable(Table{"trace": Table{"id": "1"}})
	raw, _ := (&Properties{Headers: headers, DeliveryMode: 2}).Append(nil)
	hot := []Method{&BasicPublish{RoutingKey: []byte("orders")}, &BasicDeliver{ConsumerTag: "worker"}, &BasicAck{}}
	allocations := testing.AllocsPerRun(100, func() {
		for _, m := range hot {
			encoder.Method(1, m)
			err := encoder.Flush(&stream)
			frame, _ := reader.Next()
			if _, bad := decoder.Method(frame.Payload); bad != nil || err != nil {
				t.Fatal(bad, err)
			}
		}
		p, _ := DecodeProperties(raw)
		if _, found := Lookup(p.Headers, "trace"); !found {
			t.Fatal("the header is missing")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// FuzzFrames checks that no input panics, and that whatever decodes has a
// stable encoding.
func FuzzFrames(f *testing.F) {
	table := Table{"a": []any{int64(1), "two", Table{"three": 3.0}}}
	for _, known := range methods {
		f.Add(encoded(f, func(e *Encoder) { e.Method(1, known.blank()) }))
	}
	f.Add(encoded(f, func(e *Encoder) {
		headers, _ := EncodeTable(table)
		raw, _ := (&Properties{Headers: headers, UserID: []byte("app")}).Append(nil)
		e.Method(1, &QueueDeclare{Queue: "q", Arguments: table})
		e.Header(1, ContentHeader{BodySize: 2, Properties: raw})
		e.Body(1, []byte("hi"), MinFrameBytes)
		e.Heartbeat()
	}))
	f.Fuzz(func(t *testing.T, stream []byte) {
		reader := NewReader(bytes.NewReader(stream), MinFrameBytes)
		for frame, err := reader.Next(); err == nil; frame, err = reader.Next() {
			if header, bad := DecodeContentHeader(frame.Payload); bad == nil {
				p, _ := DecodeProperties(header.Properties)
				if _, err := DecodeTable(p.Headers); err != nil {
					t.Fatalf("accepted headers that do not decode: %v", err)
				}
			}
			m, bad := new(Decoder).Method(frame.Payload)
			if bad != nil {
				continue
			}
			first := encoded(t, func(e *Encoder) { e.Method(0, m) })
			again, bad := new(Decoder).Method(first[frameHeaderBytes : len(first)-1])
			if bad != nil || !bytes.Equal(first, encoded(t, func(e *Encoder) { e.Method(0, again) })) {
				t.Fatalf("%+v became %+v, error %v", m, again, bad)
			}
		}
	})
}
