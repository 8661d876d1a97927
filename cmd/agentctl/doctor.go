package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/cmd/internal/render"
)

type doctorCommands struct {
	Doctor doctorCommand `cmd:"" help:"Check every node, and name what to run next. Exits with 1 for a failure, and 3 for warnings only."`
	Report reportCommand `cmd:"" help:"Pack every node's status, history, checks, settings and logs into one archive, with secrets removed."`
}

type doctorCommand struct{}

type reportCommand struct {
	File string `arg:"" optional:"" help:"The archive to write (default: warren-report-TIME.tar.gz), or - for standard output."`
}

func (doctorCommand) Run(ctx context.Context, s session) error {
	_, daemonErr := s.status(ctx)
	diagnosis, err := s.diagnose(ctx, daemonErr)
	if err == nil {
		err = s.result(diagnosis, render.Diagnosis(diagnosis))
	}
	if err != nil {
		return err
	}
	counts := map[control.Verdict]int{}
	for _, finding := range diagnosis.Findings {
		counts[finding.Verdict]++
	}
	switch warnings := english.Plural(counts[control.Warning], "warning", ""); diagnosis.Verdict {
	case control.Passed:
		return nil
	case control.Warning:
		return warningsOnly{errors.New("found " + warnings)}
	default:
		return fmt.Errorf("found %s and %s", english.Plural(counts[control.Failure], "failure", ""), warnings)
	}
}

// diagnose does without the local daemon if daemonErr says why that does not answer.
func (s session) diagnose(ctx context.Context, daemonErr error) (diagnosis control.Diagnosis, err error) {
	if daemonErr != nil && s.url == nil {
		return s.diagnoseStopped(ctx, daemonErr)
	}
	err = s.callPath(ctx, http.MethodPost, control.DoctorRoute, nil, &diagnosis)
	return diagnosis, err
}
