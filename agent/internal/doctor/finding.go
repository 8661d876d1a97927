// Package doctor checks a node, and judges what several nodes have found.
package doctor

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/warrenmq/warren/agent/control"
)

// Check is a subject of findings.
type Check string

const (
	Cluster      Check = "cluster"
	Config       Check = "config"
	Ports        Check = "ports"
	Cookie       Check = "cookie"
	Versions     Check = "versions"
	Clocks       Check = "clocks"
	Certificates Check = "certificates"
	Disk         Check = "disk"
	VIP          Check = "vip"
	Etcd         Check = "etcd"
	Fencing      Check = "fencing"
)

var order = []Check{Cluster, Config, Ports, Cookie, Versions, Clocks, Certificates, Disk, VIP, Etcd, Fencing}

// Findings are what a check returns.
type Findings = []control.Finding

// Step is a command, and the node to run it on.
type Step struct{ On, Command string }

// Run quotes, for a shell, each argument that needs it.
func Run(on, command string, arguments ...string) Step {
	for _, argument := range arguments {
		if !plainWord.MatchString(argument) {
			argument = "'" + strings.ReplaceAll(argument, "'", `'\''`) + "'"
		}
		command += " " + argument
	}
	return Step{On: on, Command: command}
}

var plainWord = regexp.MustCompile(`^[\w./:=,@-]+$`)

// Pass, Warn and Fail each make one finding.
func (c Check) Pass(format string, args ...any) Findings {
	return c.find(control.Passed, Step{}, format, args)
}

func (c Check) Warn(next Step, format string, args ...any) Findings {
	return c.find(control.Warning, next, format, args)
}

func (c Check) Fail(next Step, format string, args ...any) Findings {
	return c.find(control.Failure, next, format, args)
}

func (c Check) find(verdict control.Verdict, next Step, format string, args []any) Findings {
	return Findings{{Check: string(c), Verdict: verdict, Text: fmt.Sprintf(format, args...), Next: next.Command, On: next.On}}
}

// Conclude orders findings by check, the worst first, and says each thing once.
func Conclude(findings Findings) control.Diagnosis {
	diagnosis := control.Diagnosis{Verdict: control.Passed}
	slices.SortStableFunc(findings, func(a, b control.Finding) int { return b.Verdict.Compare(a.Verdict) })
	said := map[string]bool{}
	for _, finding := range findings {
		if !said[finding.Text] {
			said[finding.Text], diagnosis.Findings = true, append(diagnosis.Findings, finding)
		}
	}
	if len(findings) > 0 {
		diagnosis.Verdict = findings[0].Verdict
	}
	slices.SortStableFunc(diagnosis.Findings, func(a, b control.Finding) int {
		return cmp.Compare(slices.Index(order, Check(a.Check)), slices.Index(order, Check(b.Check)))
	})
	return diagnosis
}
