package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/stopped"
	"github.com/warrenmq/warren/cmd/internal/render"
)

func (doctorCommand) Run(ctx context.Context, s session) error {
	_, silence := s.status(ctx)
	diagnosis, err := s.diagnose(ctx, silence)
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

// diagnose does without the local daemon if silence says why that does not answer.
func (s session) diagnose(ctx context.Context, silence error) (diagnosis control.Diagnosis, err error) {
	if silence == nil {
		err = s.callPath(ctx, http.MethodPost, control.DoctorRoute, nil, &diagnosis)
		return diagnosis, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	return stopped.Diagnose(ctx, s.settings, silence), ctx.Err()
}
