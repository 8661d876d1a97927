// Package definitions reads and writes RabbitMQ's definitions files, of versions 3.6 to 4.x.
// It knows their shape alone: whether an item is valid is for [admin.Broker.Import] to say.
package definitions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/warrenmq/warren/broker/admin"
)

const (
	// maxBytes and maxItems limit the files of one import together.
	maxBytes = 64 << 20
	maxItems = 500_000
	// maxItemBytes bounds the memory that one item takes while it is read. No valid one comes near it.
	maxItemBytes = 1 << 20
)

// MaxBytes returns the most that [Read] takes, in all its files together. A later release may raise it.
func MaxBytes() int { return maxBytes }

// File is a definitions file as it was saved. Findings mention its Name, if it has one.
type File struct {
	Name    string
	Content []byte
}

// Read joins the files' definitions. Given a vhost, it puts them all in that one.
// An error is an [admin.ErrInvalid] about a whole file. A faulty item is a finding instead.
func Read(vhost string, files ...File) (admin.Definitions, error) {
	r := reader{into: vhost}
	size := 0
	for _, file := range files {
		if size += len(file.Content); size > maxBytes {
			return admin.Definitions{}, admin.ErrInvalid.Errorf("the definitions take more than %d MiB; import one vhost at a time", maxBytes>>20)
		}
		if err := r.readFile(file); err != nil {
			return admin.Definitions{}, admin.ErrInvalid.Errorf("%s%v", prefix(file.Name, ": "), err)
		}
	}
	return r.finish()
}

func prefix(name, separator string) string {
	if name == "" {
		return ""
	}
	return name + separator
}

type reader struct {
	admin.Definitions
	into  string
	items int
	// named has the vhosts that items say they are in, and withoutVhost the findings about those that name none.
	named        []string
	withoutVhost []admin.Finding
	// namesVhost is set by an item that names its vhost, unless it is of a kind that does so even in the export of a single one.
	namesVhost bool
	// leftOut counts the items that belong to no one vhost.
	leftOut int
	// vhostLimits were given with their vhosts, and yield to parameters that say the same.
	vhostLimits []admin.Parameter

	file    string
	text    []byte
	decoder *json.Decoder
	// line is that of the byte at offset.
	line, offset int
}

func (r *reader) readFile(file File) (err error) {
	if r.text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), file.Content); err != nil {
		return err
	}
	if err := checkSyntax(r.text); err != nil {
		return err
	}
	r.file, r.line, r.offset = file.Name, 1, 0
	r.decoder = json.NewDecoder(bytes.NewReader(r.text))
	r.decoder.UseNumber()
	if r.token() != json.Delim('{') {
		return errors.New(`this is no definitions file, which is a JSON object such as {"queues": [...]}`)
	}
	keys, known := 0, 0
	for ; r.decoder.More(); keys++ {
		key, _ := r.token().(string)
		if s, isSection := sections[key]; isSection {
			known++
			err = r.readSection(key, s)
		} else {
			r.readExtra(key)
		}
		if err != nil {
			return err
		}
	}
	if keys > 0 && known == 0 {
		return errors.New(`this holds no definitions, such as "users" or "queues"; if it came from an export, that may have failed`)
	}
	return nil
}

// token and raw cannot fail, since the syntax has been checked.
func (r *reader) token() json.Token {
	token, _ := r.decoder.Token()
	return token
}

func (r *reader) raw() (value json.RawMessage) {
	_ = r.decoder.Decode(&value)
	start := int(r.decoder.InputOffset()) - len(value)
	r.line, r.offset = r.line+bytes.Count(r.text[r.offset:start], []byte("\n")), start
	return value
}

func (r *reader) readSection(key string, s section) error {
	switch opening := r.token(); {
	case opening == nil:
		return nil
	case opening == json.Delim('{') && !r.decoder.More(): // as some languages write an empty list
	case opening != json.Delim('['):
		return fmt.Errorf("%s: %q must be a list; put [ and ] around its items", position(r.text, int(r.decoder.InputOffset())-1), key)
	}
	for r.decoder.More() {
		if r.items++; r.items > maxItems {
			return fmt.Errorf("there are more than %d items; import one vhost at a time", maxItems)
		}
		r.readItem(s, r.raw())
	}
	r.token()
	return nil
}

func (r *reader) readItem(s section, raw json.RawMessage) {
	if r.into != "" && !s.ofOneVhost {
		r.leftOut++
		return
	}
	e := r.entry(s.kind, raw)
	if e.fields != nil {
		s.read(r, e)
	}
	if len(e.faults) > 0 {
		r.Findings = append(r.Findings, r.finding(admin.Wrong, e.Item, strings.Join(e.faults, "; ")))
	}
}

func (r *reader) finding(severity admin.Severity, item admin.Item, reason string) admin.Finding {
	return admin.Finding{Severity: severity, Item: item, Reason: fmt.Sprintf("%sline %d: %s", prefix(r.file, ", "), r.line, reason)}
}

// readExtra passes over what is not a section, unless it looks like a misspelt one.
func (r *reader) readExtra(key string) {
	raw := r.raw()
	if key == "limits" && r.into != "" {
		r.readItem(section{admin.VhostSection, true, func(r *reader, e *entry) { r.addVhostLimits(r.into, e.limits()) }}, slices.Concat([]byte(`{"limits":`), raw, []byte("}")))
		return
	}
	for meant := range sections {
		if len(key) < 2*len(meant) && raw[0] == '[' && len(r.Findings) < maxItems && levenshtein.ComputeDistance(strings.ToLower(key), meant) <= 2 {
			r.Findings = append(r.Findings, r.finding(admin.Warning, admin.Item{}, fmt.Sprintf("the section %q is ignored; did you mean %q?", key, meant)))
		}
	}
}

// vhost returns the one that an item goes to. An item with none is dropped.
func (r *reader) vhost(e *entry) string {
	e.Vhost = e.text("vhost")
	if e.Vhost != "" && len(r.named) < 2 && !slices.Contains(r.named, e.Vhost) {
		r.named = append(r.named, e.Vhost)
	}
	r.namesVhost = r.namesVhost || e.Vhost != "" && e.Section != admin.PolicySection && e.Section != admin.ParameterSection
	if r.into != "" {
		e.Vhost = r.into
	} else if e.Vhost == "" {
		r.withoutVhost = append(r.withoutVhost, r.finding(admin.Wrong, e.Item, `it names no vhost; add one, such as "vhost": "/"`))
	}
	return e.Vhost
}

func (r *reader) finish() (admin.Definitions, error) {
	switch {
	case r.into != "" && len(r.named) > 1:
		return admin.Definitions{}, admin.ErrInvalid.Errorf("these definitions are of several vhosts, such as '%.255s' and '%.255s', and would be mixed up in one; import them without naming a vhost", r.named[0], r.named[1])
	case len(r.withoutVhost) > 0 && !r.namesVhost && len(r.Vhosts) == 0:
		return admin.Definitions{}, admin.ErrInvalid.Errorf("these definitions name no vhost, as in the export of a single one; say which they are for, with --vhost or /api/definitions/VHOST")
	}
	r.Findings = append(r.Findings, r.withoutVhost...)
	if r.leftOut > 0 {
		r.Findings = append(r.Findings, admin.Finding{Severity: admin.Warning, Reason: fmt.Sprintf(
			"users, vhosts, permissions and global parameters (%d in all) are left out of an import into one vhost; to have them, name no vhost", r.leftOut)})
	}
	limited := map[string]bool{}
	for _, p := range r.Parameters {
		limited[p.Vhost] = limited[p.Vhost] || p.Component == admin.VhostLimitsComponent
	}
	r.Parameters = append(r.Parameters, slices.DeleteFunc(r.vhostLimits, func(p admin.Parameter) bool { return limited[p.Vhost] })...)
	return r.Definitions, nil
}
