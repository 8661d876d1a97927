package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// maxKeyBytes is longer than any dotted key that means something.
const maxKeyBytes = 100

// entry is one value of the file, as the TOML decoder typed it.
type entry struct {
	key   string
	value any
}

// parse returns the file's entries in the order of their lines.
func (c *Config) parse(text []byte) ([]entry, error) {
	var lastTable string
	c.lines, lastTable = locateKeys(text)

	var document map[string]any
	if err := toml.Unmarshal(text, &document); err != nil {
		return nil, c.syntaxProblem(text, lastTable, err)
	}
	entries := flatten("", document)
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(c.lines[a.key], c.lines[b.key]), cmp.Compare(a.key, b.key))
	})
	return entries, nil
}

// flatten opens the tables that Warren knows. It also opens those inside
// [nodes], since that is how TOML reads a name with dots and no quotes.
func flatten(table string, values map[string]any) []entry {
	var entries []entry
	for name, value := range values {
		key := joinKey(table, name)
		inner, isTable := value.(map[string]any)
		dottedNode := strings.HasPrefix(key, nodePrefix) && len(inner) > 0 && len(key) < maxKeyBytes
		if isTable && (slices.Contains(tables, key) || dottedNode) {
			entries = append(entries, flatten(key, inner)...)
		} else {
			entries = append(entries, entry{key, value})
		}
	}
	return entries
}

func joinKey(table, name string) string {
	if table != "" {
		name = table + "." + name
	}
	return name[:min(len(name), maxKeyBytes)]
}

// locateKeys finds the line on which each dotted key first appears, and the table
// that is open where the text ends or stops making sense.
func locateKeys(text []byte) (lines map[string]int, table string) {
	lines = map[string]int{}
	line, counted := 1, uint32(0)
	lengths := map[string]int{} // of each array of tables, whose entries are numbered from 1

	var locate func(key string, node *unstable.Node) string
	locate = func(key string, node *unstable.Node) string {
		for parts := node.Key(); parts.Next(); {
			part := parts.Node()
			line += bytes.Count(text[counted:part.Raw.Offset], []byte("\n"))
			counted = part.Raw.Offset
			key = joinKey(key, string(part.Data))
			lines[key] = cmp.Or(lines[key], line)
			if _, known := nested[key]; known && node.Kind == unstable.ArrayTable && parts.IsLast() {
				lengths[key]++
			}
			if lengths[key] > 0 {
				key = joinKey(key, strconv.Itoa(lengths[key]))
				lines[key] = cmp.Or(lines[key], line)
			}
		}
		if node.Kind == unstable.KeyValue && node.Value().Kind == unstable.InlineTable {
			for members := node.Value().Children(); members.Next(); {
				locate(key, members.Node())
			}
		}
		return key
	}

	var parser unstable.Parser
	for parser.Reset(text); parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			locate(table, node)
		} else {
			table = locate("", node)
		}
	}
	return lines, table
}

var (
	assignment = regexp.MustCompile(`^\s*([\w.-]+)\s*[=:]`)
	// lookalike is what a web page or a word processor makes of a space or a quote.
	lookalike = regexp.MustCompile(`^([^\P{Zs} ]|[\p{Cf}\p{Pi}\p{Pf}])`)
)

// syntaxProblem never shows the line. The decoder's own words quote a little of
// it, so they are passed on only for a key that is known to hold no secret.
func (c *Config) syntaxProblem(text []byte, table string, err error) error {
	failure, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return c.Problem("", "not valid TOML; check the file with a TOML validator")
	}
	line, column := failure.Position()
	detail := strings.TrimPrefix(failure.Error(), "toml: ")
	if strings.Contains(detail, " already ") {
		return c.problemAt(line, "", fmt.Errorf("%s; give each key and each table once", printable(detail)))
	}

	source := bytes.Split(text, []byte("\n"))[line-1]
	if rest := source[column-1:]; lookalike.Match(rest) {
		return c.problemAt(line, "", fmt.Errorf(`column %d has a typographic space or quote; retype it as a plain space or "`, column))
	} else if len(rest) > 1 && rest[0] == '\r' {
		return c.problemAt(line, "", errors.New("the line ends in a lone CR; save the file with LF or CRLF line endings"))
	}

	var key string
	if match := assignment.FindSubmatch(source); match != nil {
		key = joinKey(table, string(match[1]))
	}
	switch s, known := settingFor(key); {
	case !known && belongsAtTop(key) && !strings.HasPrefix(key, "default_"):
		err = errors.New(`not valid TOML; put the value in quotes, as key = "value"`)
	case key == "default_pass" || key == "etcd.password":
		err = fmt.Errorf(`not valid TOML; write it as %s, in single quotes if it holds \ or "`, s.example(key))
	case known && !strings.HasPrefix(key, nodePrefix):
		err = fmt.Errorf("not valid TOML (%s); write it as %s", detail, s.example(key))
	case known:
		err = fmt.Errorf("not valid TOML; write it as %s", s.example(key))
	default:
		key = ""
		err = errors.New(`not valid TOML; write [table] or key = "value" on each line, ` +
			"close every quote and bracket, start comments with #, and save the file as UTF-8")
	}
	return c.problemAt(line, key, err)
}

func printable(text string) string {
	quoted := fmt.Sprintf("%.*q", 2*maxKeyBytes, text)
	return quoted[1 : len(quoted)-1]
}
