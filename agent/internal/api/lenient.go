package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
)

// This file reads JSON as RabbitMQ does, since rabbitmqadmin sends every number and flag as a string.

type (
	boolean bool
	integer int
	// table keeps whole numbers exact, and takes Erlang's [] for an empty one.
	table admin.Table
)

func unquoted(encoded []byte) string { return string(bytes.Trim(encoded, `"`)) }

func isEmptyList(encoded []byte) bool {
	var list []json.RawMessage
	return json.Unmarshal(encoded, &list) == nil && len(list) == 0
}

func (b *boolean) UnmarshalJSON(encoded []byte) error {
	switch text := unquoted(encoded); text {
	case "true", "false":
		*b = text == "true"
	case "null":
	default:
		return fmt.Errorf("%.40q is neither true nor false", text)
	}
	return nil
}

func (n *integer) UnmarshalJSON(encoded []byte) error {
	if string(encoded) == "null" {
		return nil
	}
	whole, err := strconv.Atoi(unquoted(encoded))
	if err != nil {
		return fmt.Errorf("%.40q is not a whole number", unquoted(encoded))
	}
	*n = integer(whole)
	return nil
}

func (t *table) UnmarshalJSON(encoded []byte) error {
	if isEmptyList(encoded) {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	return decoder.Decode((*admin.Table)(t))
}

// tags are a list, or one string with commas.
type tags []string

func (t *tags) UnmarshalJSON(encoded []byte) error {
	var text string
	if json.Unmarshal(encoded, &text) != nil {
		return json.Unmarshal(encoded, (*[]string)(t))
	}
	*t = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
	return nil
}
