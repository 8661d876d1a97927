package definitions

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// entry is one item of a file. Its methods take a field in each of the forms that it has had, and
// note a fault in place of failing. A fault never shows the value, which may be a password.
type entry struct {
	admin.Item
	fields map[string]any
	faults []string
}

func (r *reader) entry(kind admin.Section, raw json.RawMessage) *entry {
	e := &entry{Item: admin.Item{Section: kind}}
	if len(raw) > maxItemBytes {
		e.faults = []string{fmt.Sprintf("it takes more than %d MiB; shorten it", maxItemBytes>>20)}
		return e
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if decoder.Decode(&e.fields) != nil || e.fields == nil {
		e.faults = []string{"it must be an object, between { and }"}
	}
	return e
}

func (e *entry) fault(format string, args ...any) {
	if fault := fmt.Sprintf(format, args...); !slices.Contains(e.faults, fault) && len(e.faults) < 10 {
		e.faults = append(e.faults, fault)
	}
}

func (e *entry) text(key string) string {
	text, ok := e.fields[key].(string)
	if !ok && e.fields[key] != nil {
		e.fault("%q must be a string, in double quotes", key)
	}
	return text
}

// required is for text whose absence must not pass for the empty string.
func (e *entry) required(key string) (text string, given bool) {
	if e.fields[key] == nil {
		e.fault("%q is missing; add it", key)
	}
	_, given = e.fields[key].(string)
	return e.text(key), given
}

func (e *entry) named(key string) (given bool) {
	e.Name, given = e.required(key)
	return given
}

func (e *entry) flag(key string, usual bool) bool {
	switch e.fields[key] {
	case nil:
	case true, "true":
		return true
	case false, "false":
		return false
	default:
		e.fault("%q must be true or false", key)
	}
	return usual
}

func (e *entry) integer(key string, value any) int {
	number, _ := value.(json.Number)
	n, err := strconv.Atoi(string(asInteger(number)))
	if err != nil && value != nil {
		e.fault("%.80q must be a whole number, without quotes", key)
	}
	return n
}

// tags are a list, or before RabbitMQ 3.9 one string with commas.
func (e *entry) tags(value any) (tags []string) {
	list, isList := value.([]any)
	if !isList && value != nil {
		list = []any{value}
	}
	for _, element := range list {
		text, ok := element.(string)
		if !ok {
			e.fault(`"tags" must be a list of strings`)
		}
		for tag := range strings.SplitSeq(text, ",") {
			if tag = strings.TrimSpace(tag); tag != "" {
				tags = append(tags, tag)
			}
		}
	}
	return tags
}

// object also takes a list of pairs, which is how Erlang's property lists have come out, the empty one above all.
func (e *entry) object(key string) map[string]any {
	if object, ok := e.fields[key].(map[string]any); ok {
		return object
	}
	object := map[string]any{}
	pairs, ok := e.fields[key].([]any)
	for _, element := range pairs {
		pair, _ := element.([]any)
		if ok = ok && len(pair) == 2; ok {
			var name string
			name, ok = pair[0].(string)
			object[name] = pair[1]
		}
	}
	if !ok && e.fields[key] != nil {
		e.fault("%q must be an object, between { and }", key)
		return map[string]any{}
	}
	return object
}

// table is an object whose values AMQP can carry unchanged.
func (e *entry) table(key string) admin.Table {
	table := e.object(key)
	e.checkValue(key, table, 1)
	return table
}

// settings is a table whose numbers are counts, which tools may have written as 60000.0 or 6e4.
func (e *entry) settings(key string) admin.Table {
	table := e.table(key)
	for name, value := range table {
		if number, ok := value.(json.Number); ok {
			table[name] = asInteger(number)
		}
	}
	return table
}

func (e *entry) limits() admin.Limits {
	limits := admin.Limits{}
	for name, value := range e.object("limits") {
		limits[name] = e.integer(name, value)
	}
	return limits
}

// value is any JSON.
func (e *entry) value() json.RawMessage {
	value, given := e.fields["value"]
	if !given {
		return nil
	}
	e.checkValue("value", value, 1)
	encoded, _ := json.Marshal(value) // it has just been decoded
	return encoded
}

func (e *entry) checkValue(key string, value any, depth int) {
	var inner []any
	switch v := value.(type) {
	case json.Number:
		_, tooLarge := v.Int64()
		if strings.ContainsAny(string(v), ".eE") {
			_, tooLarge = v.Float64()
		}
		if tooLarge != nil {
			e.fault("%q has a number that does not fit in 64 bits; use a smaller one, or a string", key)
		}
		return
	case []any:
		inner = v
	case map[string]any:
		for _, element := range v {
			inner = append(inner, element)
		}
	default:
		return
	}
	if depth > wire.MaxTableDepth {
		e.fault("%q nests more than %d deep; flatten it", key, wire.MaxTableDepth)
		return
	}
	for _, element := range inner {
		e.checkValue(key, element, depth+1)
	}
}

// asInteger writes a number as an integer, if that is exactly what it is.
func asInteger(number json.Number) json.Number {
	const longest = 64
	if rough, err := number.Float64(); err != nil || len(number) > longest || math.Abs(rough) > math.MaxInt64 {
		return number
	} else if rough == 0 {
		return "0"
	}
	if exact, ok := new(big.Rat).SetString(string(number)); ok && exact.IsInt() && exact.Num().IsInt64() {
		return json.Number(exact.Num().String())
	}
	return number
}
