package engine

import (
	"cmp"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/store"
)

// forecast is the engine as it would be after the items that have been assessed. It is read under the lock.
type forecast struct {
	*importer
	// promised has the items that would exist, and the wrong ones, so that those are not blamed twice.
	promised map[admin.Item]bool
	// types has those of queues and exchanges, and the virtual hosts' default ones.
	types map[admin.Item]string
	// additions counts them by section and virtual host.
	additions map[admin.Item]int
	maxQueues map[string]int
	bindings  map[boundItem]bool
	// parameters is nil until one is assessed.
	parameters *parameterLoad
}

// boundItem is a binding, with where it leads.
type boundItem struct {
	store.Binding
	to admin.Item
}

func (im *importer) newForecast() *forecast {
	return &forecast{im, map[admin.Item]bool{}, map[admin.Item]string{}, map[admin.Item]int{}, map[string]int{}, map[boundItem]bool{}, nil}
}

func (f *forecast) note(item admin.Item, v assessment) {
	switch {
	case item.Section == admin.BindingSection:
	case v.outcome == itemSkipped && v.severity != admin.Wrong:
		f.skipped[item] = true
	default:
		f.promised[item] = true
	}
	if v.outcome == itemAdded {
		f.additions[admin.Item{Section: item.Section, Vhost: item.Vhost}]++
	}
}

func vhostItem(name string) admin.Item { return admin.Item{Section: admin.VhostSection, Name: name} }
func userItem(name string) admin.Item  { return admin.Item{Section: admin.UserSection, Name: name} }

// noVhost stands in for one that has yet to be made. Nothing changes it.
var noVhost = &vhost{}

func (f *forecast) vhost(name string) *vhost { return cmp.Or(f.vhosts[name], noVhost) }

func (f *forecast) exists(item admin.Item) (exists bool) {
	switch item.Section {
	case admin.VhostSection:
		exists = f.vhosts[item.Name] != nil
	case admin.UserSection:
		_, exists = f.catalog.Users[item.Name]
	case admin.QueueSection:
		exists = f.vhost(item.Vhost).queues[item.Name] != nil
	case admin.ExchangeSection:
		_, exists = systemExchanges[item.Name]
		exists = exists || f.vhost(item.Vhost).exchanges[item.Name] != nil
	}
	return exists || f.promised[item]
}

// misses returns the first of the items that there would not be.
func (f *forecast) misses(items ...admin.Item) (admin.Item, bool) {
	for _, item := range items {
		if !f.exists(item) && (!f.trusting || f.skipped[item]) {
			return item, true
		}
	}
	return admin.Item{}, false
}

func absent(item admin.Item) assessment {
	return wrong("there is no %s '%.255s', here or in the definitions; add it, or correct the name", item.Section, item.Name)
}

// within assesses an item of a virtual host, if there would be that.
func within(vhost string, assess func(*forecast) assessment) func(*forecast) assessment {
	return func(f *forecast) assessment {
		if missing, is := f.misses(vhostItem(vhost)); is {
			return absent(missing)
		}
		return assess(f)
	}
}

// addWithin adds one more to so many of a section, unless they have reached a limit.
func (f *forecast) addWithin(section admin.Section, vhost string, present, limit int) assessment {
	if present+f.additions[admin.Item{Section: section, Vhost: vhost}] >= limit {
		return wrong("it would go past the limit of %d on %ss; remove some, or put it in another vhost", limit, section)
	}
	return assessment{outcome: itemAdded}
}
