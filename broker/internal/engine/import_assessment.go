package engine

import (
	"fmt"

	"github.com/warrenmq/warren/broker/admin"
)

type itemOutcome uint8

const (
	itemSkipped itemOutcome = iota
	itemAdded
	itemChanged
	itemUnchanged
)

// assessment says what an import would do with an item, and what there is to report of that.
type assessment struct {
	outcome  itemOutcome
	severity admin.Severity // empty if there is nothing to say
	reason   string
}

func wrong(format string, args ...any) assessment {
	return assessment{severity: admin.Wrong, reason: fmt.Sprintf(format, args...)}
}

func unsupported(format string, args ...any) assessment {
	return assessment{severity: admin.Unsupported, reason: fmt.Sprintf(format, args...)}
}

func (f itemOutcome) warn(format string, args ...any) assessment {
	return assessment{f, admin.Warning, fmt.Sprintf(format, args...)}
}

func replacing(exists, same bool) assessment {
	switch {
	case !exists:
		return assessment{outcome: itemAdded}
	case same:
		return assessment{outcome: itemUnchanged}
	}
	return assessment{outcome: itemChanged}
}

func (v assessment) changes() bool { return v.outcome == itemAdded || v.outcome == itemChanged }

func tallyUp(report *admin.ImportReport, item admin.Item, f itemOutcome) {
	if last := len(report.Tallies) - 1; last < 0 || report.Tallies[last].Section != item.Section {
		report.Tallies = append(report.Tallies, admin.Tally{Section: item.Section})
	}
	switch t := &report.Tallies[len(report.Tallies)-1]; f {
	case itemAdded:
		t.Added, report.Added = t.Added+1, append(report.Added, item)
	case itemChanged:
		t.Changed, report.Changed = t.Changed+1, append(report.Changed, item)
	case itemUnchanged:
		t.Unchanged++
	case itemSkipped:
		t.Skipped++
	}
}
