package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	maxParams     = 64
	maxParamBytes = 4096
)

// nested are the top-level keys that hold tables which are read whole, as where the file chooses their names or number.
var nested = map[string]struct {
	header string
	read   func(c *Config, value any) error
}{
	"fence":       {"[fence]", (*Config).readFence},
	"resources":   {"[[resources]]", (*Config).readResources},
	"shared_disk": {"[shared_disk]", (*Config).readSharedDisk},
}

// option is a key of such a table.
type option struct {
	sample string
	set    func(value any) error
}

func into[T any](place *T, sample string, read func(any) (T, error)) option {
	return option{sample, func(value any) (err error) {
		*place, err = read(value)
		return err
	}}
}

// locatedError already names the file and the key.
type locatedError struct{ error }

// problemIn is Problem for a key that may be missing, which gets the line of its table.
func (c *Config) problemIn(key, format string, args ...any) error {
	within := key
	for c.lines[within] == 0 && strings.Contains(within, ".") {
		within = within[:strings.LastIndexByte(within, '.')]
	}
	return locatedError{c.problemAt(c.lines[within], key, fmt.Errorf(format, args...))}
}

// inFileOrder lists the keys of a table.
func (c *Config) inFileOrder(table string, values map[string]any) []string {
	return slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(cmp.Compare(c.lines[joinKey(table, a)], c.lines[joinKey(table, b)]), cmp.Compare(a, b))
	})
}

// readTable ends the error for a key that resembles no option with elsewhere.
func (c *Config) readTable(table string, values map[string]any, options map[string]option, elsewhere string) error {
	names := slices.Sorted(maps.Keys(options))
	for _, name := range c.inFileOrder(table, values) {
		key := joinKey(table, name)
		o, known := options[name]
		if !known {
			if belongsAtTop(name) {
				return c.problemIn(key, "misplaced key; it belongs at the top of the file, above the first [table]")
			}
			if meant, ok := nearest(name, names); ok {
				return c.problemIn(key, "unknown key; did you mean %s?", meant)
			}
			return c.problemIn(key, "unknown key (the keys here are %s); %s", strings.Join(names, ", "), elsewhere)
		}
		err := o.set(values[name])
		if _, located := errors.AsType[locatedError](err); located {
			return err
		} else if err != nil {
			return c.problemIn(key, "%w; write it as %s = %s", err, name, o.sample)
		}
	}
	return nil
}

var paramName = regexp.MustCompile(`^[A-Za-z_][\w-]{0,63}$`)

// readParams takes what is passed on to an agent. It never repeats a value.
func (c *Config) readParams(table string, value any) (map[string]string, error) {
	values, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New("must be a table")
	}
	if len(values) > maxParams {
		return nil, fmt.Errorf("has %d entries, and the limit is %d", len(values), maxParams)
	}
	params := map[string]string{}
	for _, name := range c.inFileOrder(table, values) {
		if !paramName.MatchString(name) {
			return nil, errors.New("a parameter's name is up to 64 letters, digits, dashes and underscores")
		}
		text, err := readParam(values[name])
		if err != nil {
			return nil, c.problemIn(joinKey(table, name), `%w; write it as %s = "..."`, err, name)
		}
		params[name] = text
	}
	return params, nil
}

func readParam(value any) (string, error) {
	switch value := value.(type) {
	case bool:
		return strconv.FormatBool(value), nil
	case int64:
		return strconv.FormatInt(value, 10), nil
	case string:
		if value == "" {
			return "", nil
		} else if len(value) > maxParamBytes {
			return "", fmt.Errorf("is longer than %d bytes", maxParamBytes)
		}
	}
	return readString(value)
}

func readLabel(value any) (string, error) {
	name, err := readString(value)
	if err == nil && (!plainName.MatchString(name) || len(name) > maxNodeNameBytes) {
		err = fmt.Errorf("a name is up to %d letters, digits, dots, dashes and underscores", maxNodeNameBytes)
	}
	return name, err
}
