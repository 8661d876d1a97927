package policy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// Encode turns a definition into its stored form. It reads values as JSON
// would, so a whole number is one whatever its Go type.
func Encode(definition map[string]any) (store.Arguments, error) {
	text, err := json.Marshal(definition)
	if err != nil {
		return "", fmt.Errorf("the definition is not JSON: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var table wire.Table
	if err := decoder.Decode(&table); err != nil {
		return "", fmt.Errorf("the definition is not JSON: %w", err)
	}
	for name, value := range table {
		table[name] = fieldValue(value)
	}
	fields, err := wire.EncodeTable(table)
	return store.Arguments(fields), err
}

func fieldValue(value any) any {
	switch v := value.(type) {
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		fraction, _ := v.Float64() // no key takes one, so it is only ever shown
		return fraction
	case []any:
		for i := range v {
			v[i] = fieldValue(v[i])
		}
	case map[string]any:
		for name := range v {
			v[name] = fieldValue(v[name])
		}
		return wire.Table(v)
	}
	return value
}

// mirroringModes go from the weakest to the strongest.
var mirroringModes = []string{"nodes", "exactly", "all"}

func merge(users, operators wire.Table) wire.Table {
	merged := wire.Table{}
	maps.Copy(merged, users)
	for name, value := range operators {
		if rival, both := users[name]; both {
			value = keys[name].operator(rival, value)
		}
		merged[name] = value
	}
	if users["ha-mode"] != nil && operators["ha-mode"] != nil {
		stronger := operators
		if slices.Compare(mirroring(users), mirroring(operators)) > 0 {
			stronger = users
		}
		merged["ha-mode"], merged["ha-params"] = stronger["ha-mode"], stronger["ha-params"]
		if merged["ha-params"] == nil {
			delete(merged, "ha-params")
		}
	}
	return merged
}

// mirroring ranks a definition by its mode, and then by its number of copies.
func mirroring(definition wire.Table) []int64 {
	copies, _ := definition["ha-params"].(int64)
	return []int64{int64(slices.Index(mirroringModes, definition["ha-mode"].(string))), copies}
}

func overrides(_, operators any) any { return operators }
func smaller(a, b any) any           { return min(a.(int64), b.(int64)) }
func larger(a, b any) any            { return max(a.(int64), b.(int64)) }

// stricterLimit is smaller where -1 means no limit.
func stricterLimit(a, b any) any {
	if smaller(a, b) == int64(-1) {
		return larger(a, b)
	}
	return smaller(a, b)
}
