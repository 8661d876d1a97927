package engine

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"reflect"
	"slices"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/validate"
)

// An import is prepared with no lock held, then tried in a dry run, and only then applied. Each step
// assesses its items again under the lock, and appends them as one group while it still holds it.

// importStepItems bounds how long an import holds the lock at a time.
const importStepItems = 5000

// importer is one import. The import_ files fill its items, section by section.
type importer struct {
	operator
	options admin.ImportOptions
	// trusting takes it that whatever the definitions refer to exists.
	trusting bool
	items    []importItem
	drafts   map[string]*importDraft // by virtual host
	// findings are those that no pass will come upon again.
	findings []admin.Finding
	// skipped are the items that others must do without.
	skipped map[admin.Item]bool
	// regranted are the users whose rights the step under way has changed.
	regranted []string
}

type importItem struct {
	admin.Item
	// assess says what would become of it. If that is a change, apply cannot fail under the same lock.
	assess func(*forecast) assessment
	apply  func() error
	// tied keeps it in the step of the item before.
	tied bool
}

func (o operator) Import(ctx context.Context, d admin.Definitions, options admin.ImportOptions) (admin.ImportReport, error) {
	if err := o.beginAmending(ctx); err != nil {
		return admin.ImportReport{}, err
	}
	defer o.endAmending()
	im := &importer{operator: o, options: options}
	report, err := im.dryRun(ctx, d)
	if err != nil || report.Refused || options.DryRun {
		return report, o.confirm(ctx, err)
	}
	if alarm := o.Alarm(); alarm != nil && len(im.items) > importStepItems {
		return report, admin.ErrRefused.Errorf("the cluster takes no import of more than %d items just now (%s); see agentctl status", importStepItems, alarm.Reason)
	}
	return im.applyAll(ctx)
}

// CheckImport is the dry run of an import into a broker that has nothing or, unless blank, has whatever the definitions refer to.
func CheckImport(ctx context.Context, d admin.Definitions, options admin.ImportOptions, blank bool, limits Limits) (admin.ImportReport, error) {
	e := newEngine(leader, limits, slog.New(slog.DiscardHandler))
	defer e.Stop(errNotServing)
	return (&importer{operator: operator{e}, options: options, trusting: !blank}).dryRun(ctx, d)
}

func (im *importer) dryRun(ctx context.Context, d admin.Definitions) (admin.ImportReport, error) {
	im.findings, im.skipped, im.drafts = slices.Clone(d.Findings), map[admin.Item]bool{}, map[string]*importDraft{}
	im.prepareCatalog(d)
	firstPolicy := len(im.items)
	im.preparePolicies(d)
	afterPolicies := len(im.items)
	im.prepareTopology(d)
	if err := im.matchPolicies(ctx); err != nil {
		return admin.ImportReport{}, err
	}
	im.postponePolicies(firstPolicy, afterPolicies)
	f, report := im.newForecast(), im.newReport()
	for step := range im.steps {
		if err := im.locked(func() error { im.assess(step, f, &report); return ctx.Err() }); err != nil {
			return admin.ImportReport{}, err
		}
	}
	hidden := im.hiddenMirroring(f)
	im.findings, report.Findings = append(im.findings, hidden...), append(report.Findings, hidden...)
	return report, nil
}

func (im *importer) applyAll(ctx context.Context) (admin.ImportReport, error) {
	report, begun := im.newReport(), false
	for step := range im.steps {
		err := im.locked(func() (err error) {
			if err := im.checkDrafts(); err != nil {
				return err
			}
			if changes := im.assess(step, im.newForecast(), &report); !report.Refused {
				im.atomically(func() {
					for _, item := range changes {
						err = errors.Join(err, item.apply())
					}
				})
				im.refreshRights(im.regranted...)
				im.regranted, begun = nil, true
			}
			return err
		})
		if err == nil {
			err = im.applyPoliciesToLatecomers()
		}
		if err = im.confirm(ctx, err); err == nil && report.Refused && begun {
			err = fmt.Errorf("something was changed meanwhile: %s", report.Faults(1))
		}
		if err != nil && begun {
			// It is not wrapped, since an *admin.Error would say that nothing has changed.
			return admin.ImportReport{}, errors.New("the import stopped before it was sure to be whole, and is safe to repeat: " + err.Error())
		} else if err != nil || report.Refused {
			return report, err
		}
		if len(im.items) > importStepItems && im.sharing() { // a node that fell far behind would turn its clients away
			askNodes[Position](ctx, im.Engine, "CatchUp", struct{}{})
		}
	}
	report.Applied = true
	return report, nil
}

// steps yields at least one, which may be empty.
func (im *importer) steps(yield func([]importItem) bool) {
	for rest := im.items; ; {
		end := min(len(rest), importStepItems)
		for end < len(rest) && rest[end].tied {
			end++
		}
		if !yield(rest[:end]) || end == len(rest) {
			return
		}
		rest = rest[end:]
	}
}

func (im *importer) newReport() admin.ImportReport {
	report := admin.ImportReport{Tallies: []admin.Tally{}, Added: []admin.Item{}, Changed: []admin.Item{}, Findings: append([]admin.Finding{}, im.findings...)}
	report.Refused = report.Has(admin.Wrong)
	return report
}

// assess adds a step to the report, and returns those of its items that change something.
func (im *importer) assess(step []importItem, f *forecast, report *admin.ImportReport) (changes []importItem) {
	for _, item := range step {
		v := item.assess(f)
		if v.changes() {
			changes = append(changes, item)
		}
		if item.Section == "" {
			continue
		}
		if v.severity != "" {
			report.Findings = append(report.Findings, admin.Finding{Severity: v.severity, Item: item.Item, Reason: v.reason})
			report.Refused = report.Refused || v.severity == admin.Wrong || v.severity == admin.Unsupported && !im.options.SkipUnsupported
		}
		f.note(item.Item, v)
		tallyUp(report, item.Item, v.outcome)
	}
	return changes
}

// add takes an item, unless a check has found a flaw in it.
func (im *importer) add(name admin.Item, flaw error, assess func(*forecast) assessment, apply func() error) {
	switch {
	case validate.IsUnsupported(flaw):
		im.skip(name, unsupported("%v", flaw))
	case flaw != nil:
		im.skip(name, wrong("%v", flaw))
	default:
		im.items = append(im.items, importItem{Item: name, assess: assess, apply: apply})
	}
}

// skip takes an item that is not going to be applied, whatever exists.
func (im *importer) skip(name admin.Item, v assessment) {
	im.items = append(im.items, importItem{Item: name, assess: func(*forecast) assessment { return v }})
}

// distinct yields the last of the items that share a name.
func distinct[T any](im *importer, items []T, nameOf func(T) admin.Item) iter.Seq2[admin.Item, T] {
	last := make(map[admin.Item]int, len(items))
	for i, item := range items {
		last[nameOf(item)] = i
	}
	return func(yield func(admin.Item, T) bool) {
		for i, item := range items {
			name := nameOf(item)
			if last[name] == i && !yield(name, item) {
				return
			} else if last[name] != i && !reflect.DeepEqual(item, items[last[name]]) {
				im.findings = append(im.findings, admin.Finding{Severity: admin.Warning, Item: name, Reason: "it is defined again in another way, and the last counts; remove the others"})
			}
		}
	}
}
