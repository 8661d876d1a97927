package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/password"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/validate"
)

func (im *importer) prepareCatalog(d admin.Definitions) {
	for name, u := range distinct(im, d.Users, func(u admin.DefinedUser) admin.Item { return userItem(u.Name) }) {
		im.addUser(name, u)
	}
	for name, v := range distinct(im, d.Vhosts, func(v admin.Vhost) admin.Item { return vhostItem(v.Name) }) {
		im.addVhostItem(name, v)
	}
	for name, p := range distinct(im, d.Permissions, func(p admin.Permission) admin.Item {
		return admin.Item{Section: admin.PermissionSection, Vhost: p.Vhost, Name: p.User}
	}) {
		im.addPermission(name, p)
	}
	im.addTopicPermissions(d.TopicPermissions)
	for name, p := range distinct(im, d.GlobalParameters, func(p admin.GlobalParameter) admin.Item {
		return admin.Item{Section: admin.GlobalParameterSection, Name: p.Name}
	}) {
		im.addParameterValue(name, validate.GlobalParameter(p), store.ParameterName{Name: p.Name}, p.Value, "")
	}
	for name, p := range distinct(im, d.Parameters, func(p admin.Parameter) admin.Item {
		return admin.Item{Section: admin.ParameterSection, Vhost: p.Vhost, Name: p.Component + "/" + p.Name}
	}) {
		im.addParameter(name, p)
	}
}

// storing assesses the entries that an item would be stored as.
func storing(entries []byte, v assessment) assessment {
	if err := checkCatalogEntry(entries); err != nil {
		return wrong("%v; shorten it", err)
	}
	return v
}

func (im *importer) addUser(name admin.Item, u admin.DefinedUser) {
	if u.Plain != "" {
		u.Password = admin.HashPassword(u.Plain)
	}
	holder := store.Grantee{User: u.Name}
	var entry []byte
	var limits admin.Limits
	im.add(name, cmp.Or(validate.User(u.User), validate.LimitNames(holder, slices.Sorted(maps.Keys(u.Limits)))), func(f *forecast) assessment {
		old, exists := f.catalog.Users[u.Name]
		next := store.User{Name: u.Name, Tags: u.Tags, PasswordHash: u.Hash, HashingAlgorithm: cmp.Or(u.Algorithm, password.SHA256)}
		if exists && (u.Hash == nil || password.Matches(old.HashingAlgorithm, old.PasswordHash, u.Plain)) {
			next.PasswordHash, next.HashingAlgorithm = old.PasswordHash, old.HashingAlgorithm
		}
		limits = admin.Limits{}
		maps.Copy(limits, f.catalog.Limits[holder])
		maps.Copy(limits, u.Limits)
		entry = store.AppendUser(nil, next)
		return storing(entry, replacing(exists, bytes.Equal(entry, store.AppendUser(nil, old)) && maps.Equal(limits, f.catalog.Limits[holder])))
	}, func() error {
		im.regranted = append(im.regranted, u.Name)
		if err := im.amend(entry); err != nil || len(u.Limits) == 0 {
			return err
		}
		return im.amend(store.AppendLimits(nil, holder, limits))
	})
}

// addVhostItem keeps what the definitions leave empty, since older files cannot say it.
func (im *importer) addVhostItem(name admin.Item, v admin.Vhost) {
	var entry []byte
	im.add(name, validate.Vhost(v), func(f *forecast) assessment {
		old, exists := f.catalog.Vhosts[v.Name]
		next := store.Vhost{Name: v.Name, Description: cmp.Or(v.Description, old.Description), Tags: v.Tags, DefaultQueueType: cmp.Or(v.DefaultQueueType, old.DefaultQueueType)}
		if len(v.Tags) == 0 {
			next.Tags = old.Tags
		}
		if old.DefaultQueueType == "" && next.DefaultQueueType == "classic" { // which is the same
			next.DefaultQueueType = ""
		}
		entry, f.types[name] = store.AppendVhost(nil, next), next.DefaultQueueType
		return storing(entry, replacing(exists, bytes.Equal(entry, store.AppendVhost(nil, old))))
	}, func() error {
		if im.vhosts[v.Name] == nil {
			im.addVhost(v.Name)
		}
		return im.amend(entry)
	})
}

// addGrant takes what a grantee may do. assess returns the entry.
func (im *importer) addGrant(name admin.Item, flaw error, assess func(*forecast) ([]byte, assessment)) {
	var entry []byte
	im.add(name, flaw, func(f *forecast) (v assessment) {
		if missing, is := f.misses(userItem(name.Name), vhostItem(name.Vhost)); is {
			return absent(missing)
		}
		entry, v = assess(f)
		return storing(entry, v)
	}, func() error {
		im.regranted = append(im.regranted, name.Name)
		return im.amend(entry)
	})
}

func (im *importer) addPermission(name admin.Item, p admin.Permission) {
	g, next := store.Grantee{Vhost: p.Vhost, User: p.User}, store.Permission{Configure: p.Configure, Write: p.Write, Read: p.Read}
	im.addGrant(name, validate.Permission(p), func(f *forecast) ([]byte, assessment) {
		old, exists := f.catalog.Permissions[g]
		return store.AppendPermission(nil, g, next), replacing(exists, old == next)
	})
}

// addTopicPermissions makes one item of each grantee's, as they are stored.
func (im *importer) addTopicPermissions(all []admin.TopicPermission) {
	var grantees []store.Grantee
	given, flaws := map[store.Grantee]map[string]store.TopicPermission{}, map[store.Grantee]error{}
	for _, p := range all {
		g := store.Grantee{Vhost: p.Vhost, User: p.User}
		if given[g] == nil {
			given[g], grantees = map[string]store.TopicPermission{}, append(grantees, g)
		}
		given[g][p.Exchange] = store.TopicPermission{Write: p.Write, Read: p.Read}
		if err := validate.TopicPermission(p); err != nil && flaws[g] == nil {
			flaws[g] = fmt.Errorf("for exchange '%.255s', %w", p.Exchange, err)
		}
	}
	for _, g := range grantees {
		im.addGrant(admin.Item{Section: admin.TopicPermissionSection, Vhost: g.Vhost, Name: g.User}, flaws[g], func(f *forecast) ([]byte, assessment) {
			old, next := f.catalog.TopicPermissions[g], map[string]store.TopicPermission{}
			maps.Copy(next, old)
			maps.Copy(next, given[g])
			return store.AppendTopicPermissions(nil, g, next), replacing(old != nil, maps.Equal(old, next))
		})
	}
}

func (im *importer) addParameter(name admin.Item, p admin.Parameter) {
	flaw := validate.ImportedParameter(p)
	if p.Component != admin.VhostLimitsComponent {
		im.addParameterValue(name, flaw, store.ParameterName{Vhost: p.Vhost, Component: p.Component, Name: p.Name}, p.Value, p.Creator)
		return
	}
	holder := store.Grantee{Vhost: p.Vhost}
	limits, _ := validate.VhostLimits(p)
	im.add(name, flaw, within(p.Vhost, func(f *forecast) assessment {
		f.maxQueues[p.Vhost] = math.MaxInt
		if limit, set := limits[admin.MaxQueues]; set && limit >= 0 {
			f.maxQueues[p.Vhost] = limit
		}
		old := f.catalog.Limits[holder]
		return replacing(old != nil || len(limits) == 0, maps.Equal(old, limits))
	}), func() error { return im.amend(store.AppendLimits(nil, holder, limits)) })
}

func (im *importer) addParameterValue(name admin.Item, flaw error, stored store.ParameterName, value json.RawMessage, creator string) {
	compact := compactJSON(value)
	assess := func(f *forecast) assessment {
		old := f.catalog.Parameters[stored]
		v := replacing(old != "", sameJSON([]byte(old), value))
		if f.parameters == nil {
			f.parameters = f.measureParameters()
		}
		if v.changes() {
			if err := f.parameters.replace(stored, old, compact); err != nil {
				return wrong("%v", err)
			}
		}
		return storing(store.AppendParameter(nil, stored, compact, creator), v)
	}
	if stored.Vhost != "" {
		assess = within(stored.Vhost, assess)
	}
	im.add(name, flaw, assess, func() error { return im.amend(store.AppendParameter(nil, stored, compact, creator)) })
}

func sameJSON(a, b []byte) bool {
	var values [2]any
	for i, text := range [][]byte{a, b} {
		decoder := json.NewDecoder(bytes.NewReader(text))
		if decoder.UseNumber(); decoder.Decode(&values[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(values[0], values[1])
}
