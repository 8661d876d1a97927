package bootimport

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/definitions"
)

// Outcome is the active's answer.
type Outcome struct {
	// Unchanged is set, and the Report is empty, if there was no need to import.
	Unchanged bool
	Report    admin.ImportReport
}

// maxRemembered bounds memory.Imported.
const maxRemembered = 100

// memory is the digests of what has been imported at boot. It is a global parameter, so it outlasts a failover.
type memory struct {
	// Imported has the latest last.
	Imported []string `json:"imported"`
	// Nodes has what each last started with.
	Nodes map[string]string `json:"nodes"`
	// Behind counts the imports since each last started.
	Behind map[string]int `json:"behind"`
}

// knows keeps a node whose files are behind the others' from undoing theirs, and still lets a file go back to what it was.
func (m memory) knows(node, digest string) bool {
	if own, seen := m.Nodes[node]; seen {
		recent := min(max(m.Behind[node], 1), len(m.Imported))
		return digest == own || slices.Contains(m.Imported[len(m.Imported)-recent:], digest)
	}
	return slices.Contains(slices.AppendSeq(slices.Clone(m.Imported), maps.Values(m.Nodes)), digest)
}

// note leaves it to the caller to say which node is not behind.
func (m *memory) note(digest string) {
	if len(m.Imported) > 0 && m.Imported[len(m.Imported)-1] == digest {
		return
	}
	m.Imported = append(m.Imported[max(len(m.Imported)+1-maxRemembered, 0):], digest)
	for node := range m.Nodes {
		m.Behind[node]++
	}
}

// Apply runs on the active, for one request at a time. It is safe to repeat.
func (r *Request) Apply(ctx context.Context, b admin.Broker) (outcome Outcome, err error) {
	digest := r.digest()
	m, err := recall(ctx, b)
	if err != nil {
		return outcome, err
	}
	if outcome.Unchanged = !r.EvenIfUnchanged && m.knows(r.Node, digest); !outcome.Unchanged {
		if outcome.Report, err = r.importInto(ctx, b); err != nil || outcome.Report.Refused {
			return outcome, err
		}
		m.note(digest)
	} else if m.Nodes[r.Node] == digest && m.Behind[r.Node] == 0 {
		return outcome, nil
	}
	m.Nodes[r.Node], m.Behind[r.Node] = digest, 0
	value, _ := json.Marshal(m) // which cannot fail
	return outcome, b.SetGlobalParameter(ctx, admin.GlobalParameter{Name: admin.BootImportParameter, Value: value})
}

func (r *Request) importInto(ctx context.Context, b admin.Broker) (admin.ImportReport, error) {
	d, err := definitions.Read("", r.Files...)
	if err != nil {
		return admin.ImportReport{}, err
	}
	return b.Import(ctx, d, admin.ImportOptions{SkipUnsupported: r.SkipUnsupported})
}

// digest goes by the bytes, so that no upgrade can make the same files look new.
func (r *Request) digest() string {
	digest := sha256.New()
	for _, file := range r.Files {
		digest.Write(file.Content)
	}
	return hex.EncodeToString(digest.Sum(nil))
}

func recall(ctx context.Context, b admin.Broker) (m memory, err error) {
	parameters, err := b.GlobalParameters(ctx)
	for _, p := range parameters {
		if p.Name == admin.BootImportParameter {
			_ = json.Unmarshal(p.Value, &m) // an operator who overwrites it makes the cluster forget
		}
	}
	if m.Nodes == nil {
		m.Nodes = map[string]string{}
	}
	if m.Behind == nil {
		m.Behind = map[string]int{}
	}
	return m, err
}
