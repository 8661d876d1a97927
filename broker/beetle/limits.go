package beetle

import (
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
)

// What AMQP cannot carry is refused here, since it would break a connection that other publishes share.
const (
	maxNameBytes  = 255
	maxTableBytes = 64 << 10
	maxTableDepth = 16
)

func checkName(what, name string) error {
	if len(name) > maxNameBytes {
		return fmt.Errorf("%s has %d bytes: use at most %d", what, len(name), maxNameBytes)
	}
	return nil
}

func checkTable(what string, table amqp.Table) error {
	size, err := measure(table, maxTableDepth)
	if err == nil {
		err = table.Validate()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	if size > maxTableBytes {
		return fmt.Errorf("%s take about %d bytes: use at most %d", what, size, maxTableBytes)
	}
	return nil
}

// measure returns no less than a field's size on the wire.
func measure(field any, depth int) (int, error) {
	if depth < 0 {
		return 0, fmt.Errorf("tables and arrays are nested too deeply: use at most %d levels", maxTableDepth)
	}
	size := 9 // a type, and a length or a number
	var inner []any
	switch field := field.(type) {
	case string:
		size += len(field)
	case []byte:
		size += len(field)
	case []any:
		inner = field
	case amqp.Table:
		for name, value := range field {
			if err := checkName("a field's name", name); err != nil {
				return 0, err
			}
			size, inner = size+1+len(name), append(inner, value)
		}
	}
	for _, value := range inner {
		more, err := measure(value, depth-1)
		if err != nil {
			return 0, err
		}
		size += more
	}
	return size, nil
}
