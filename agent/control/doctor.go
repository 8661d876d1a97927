package control

import "slices"

const (
	// DoctorRoute answers a POST with a Diagnosis. It changes nothing.
	DoctorRoute = "/api/warren/doctor"
	// DossiersRoute answers GET with a Dossier for each node.
	DossiersRoute = "/api/warren/dossiers"
)

// Diagnosis is what every node in touch has found out about the cluster.
type Diagnosis struct {
	// Verdict is the worst of the findings.
	Verdict  Verdict   `json:"verdict"`
	Findings []Finding `json:"findings"`
}

// Finding is the outcome of one check.
type Finding struct {
	// Check is a word such as "ports" or "disk".
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Text    string  `json:"text"`
	// Next is the command to run, on the node named On. Both are empty for a check that passed.
	Next string `json:"next,omitempty"`
	On   string `json:"on,omitempty"`
}

// Verdict says how urgent a Finding is.
type Verdict string

const (
	// Passed needs nothing.
	Passed Verdict = "ok"
	// Warning deserves a look, though all works.
	Warning Verdict = "warning"
	// Failure is something that does not work, or would not at a takeover.
	Failure Verdict = "failure"
)

// Compare puts the more urgent verdict last.
func (v Verdict) Compare(other Verdict) int {
	order := []Verdict{Passed, Warning, Failure}
	return slices.Index(order, v) - slices.Index(order, other)
}

// Dossier is one node's part of a report, with its secrets removed.
type Dossier struct {
	Node string `json:"node"`
	// Files are texts, by plain file names.
	Files map[string]string `json:"files"`
	// Missing says what could not be had, and why.
	Missing []string `json:"missing,omitempty"`
}
