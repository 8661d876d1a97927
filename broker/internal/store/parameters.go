package store

import (
	"maps"
	"slices"
)

// ParameterName identifies a runtime parameter. A global one has no Vhost and no Component.
type ParameterName struct{ Vhost, Component, Name string }

// AppendParameter adds an entry that gives a parameter a value in JSON, or with an empty one removes it. The creator may be empty.
func AppendParameter(buf []byte, p ParameterName, value, creator string) []byte {
	b := beginWith(buf, kindParameter, p.Vhost, p.Component, p.Name, value)
	if creator != "" {
		b.text(creator)
	}
	return b.end(0)
}

func (c *Catalog) applyParameter(fields *scanner) {
	name := ParameterName{fields.text(), fields.text(), fields.text()}
	if c.Parameters[name] = fields.text(); c.Parameters[name] == "" {
		delete(c.Parameters, name)
	}
	if delete(c.Creators, name); fields.more() {
		c.Creators[name] = fields.text()
	}
}

// AppendLimits adds an entry that replaces all the limits of a virtual host or of a user. The holder names just one.
func AppendLimits(buf []byte, holder Grantee, limits map[string]int) []byte {
	b := beginWith(buf, kindLimits, holder.Vhost, holder.User)
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		b.text(name)
		b.number(uint64(limits[name]))
	}
	return b.end(0)
}

func (c *Catalog) applyLimits(fields *scanner) {
	holder, limits := fields.grantee(), map[string]int{}
	for fields.more() {
		name := fields.text()
		limits[name] = int(fields.number())
	}
	if c.Limits[holder] = limits; len(limits) == 0 {
		delete(c.Limits, holder)
	}
}
