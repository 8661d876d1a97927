package listing

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
	"sync"
)

// This file finds fields by their JSON names, so that only the rows that are sent have to be encoded.

// Text returns a row's field at a dotted path, or "" if that is not a string.
func Text(row any, path string) string {
	return text(field(reflect.ValueOf(row), strings.Split(path, ".")))
}

func text(value reflect.Value) string {
	if value.Kind() != reflect.String {
		return ""
	}
	return value.String()
}

// field returns the zero Value if there is none.
func field(value reflect.Value, path []string) reflect.Value {
	for _, name := range path {
		switch value = asEncoded(direct(value)); {
		case value.Kind() == reflect.Struct:
			index, found := fieldsOf(value.Type())[name]
			if !found {
				return reflect.Value{}
			}
			value, _ = value.FieldByIndexErr(index)
		case value.Kind() == reflect.Map && value.Type().Key().Kind() == reflect.String:
			value = value.MapIndex(reflect.ValueOf(name).Convert(value.Type().Key()))
		default:
			return reflect.Value{}
		}
	}
	return direct(value)
}

func direct(value reflect.Value) reflect.Value {
	for value.Kind() == reflect.Pointer || value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	return value
}

// asEncoded takes the slow way for a type that writes its own JSON.
func asEncoded(value reflect.Value) reflect.Value {
	if !value.IsValid() || !value.Type().Implements(reflect.TypeFor[json.Marshaler]()) {
		return value
	}
	var decoded any
	if encoded, err := json.Marshal(value.Interface()); err != nil || json.Unmarshal(encoded, &decoded) != nil {
		return reflect.Value{}
	}
	return reflect.ValueOf(decoded)
}

var knownFields sync.Map

func fieldsOf(t reflect.Type) map[string][]int {
	if known, found := knownFields.Load(t); found {
		return known.(map[string][]int)
	}
	fields := map[string][]int{}
	for _, f := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if other, taken := fields[name]; f.IsExported() && name != "" && name != "-" && (!taken || len(f.Index) < len(other)) {
			fields[name] = f.Index
		}
	}
	knownFields.Store(t, fields)
	return fields
}

// sortKey orders what is absent first, then numbers, and then strings.
type sortKey struct {
	class  int
	number float64
	text   string
}

func keyOf(value reflect.Value) sortKey {
	switch value = asEncoded(value); {
	case value.Kind() == reflect.String:
		return sortKey{class: 2, text: value.String()}
	case value.CanInt():
		return sortKey{class: 1, number: float64(value.Int())}
	case value.CanUint():
		return sortKey{class: 1, number: float64(value.Uint())}
	case value.CanFloat():
		return sortKey{class: 1, number: value.Float()}
	case value.Kind() == reflect.Slice:
		return sortKey{class: 1, number: float64(value.Len())}
	case value.Kind() == reflect.Bool && value.Bool():
		return sortKey{class: 1, number: 1}
	}
	return sortKey{}
}

func (k sortKey) compare(other sortKey) int {
	return cmp.Or(cmp.Compare(k.class, other.class), cmp.Compare(k.number, other.number), cmp.Compare(k.text, other.text))
}
