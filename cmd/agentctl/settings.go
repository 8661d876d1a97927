package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/warrenmq/warren/agent/config"
	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/cmd/internal/render"
)

type reloadCommand struct{}

func (reloadCommand) Run(ctx context.Context, s session) error {
	var done control.Reload
	if err := s.call(ctx, http.MethodPost, at(control.ReloadRoute), nil, &done); err != nil {
		return err
	}
	text := render.Escape(done.Node) + " has read its files again. It has no certificate.\n"
	if done.Certificate != nil {
		text = fmt.Sprintf("%s has loaded its certificate, which expires on %s.\n", render.Escape(done.Node), render.Date(done.Certificate.Expires))
	}
	if len(done.AwaitingRestart) > 0 {
		text += "These changes wait for a restart: " + render.Escape(strings.Join(done.AwaitingRestart, ", ")) + ".\n"
	}
	return s.result(done, text)
}

type memoryWatermarkCommand struct {
	Limit []string `arg:"" help:"A share of the machine's memory, such as 0.4; or the word absolute and a size, such as 2GB."`
}

func (c memoryWatermarkCommand) Run(ctx context.Context, s session) error {
	limit, err := parseLimit(c.Limit, config.ParseMemoryWatermark, "relative", "absolute", "absolute")
	if err != nil {
		return usageError{fmt.Errorf("%w; give a share such as 0.4, or absolute 2GB", err)}
	}
	s.progress("Setting memory threshold to %s ...", strings.Join(c.Limit, " "))
	return s.setLimits(ctx, control.Limits{MemoryWatermark: &limit})
}

type diskFreeLimitCommand struct {
	Limit []string `arg:"" help:"A size, such as 2GB; or the word mem_relative and a multiple of the machine's memory."`
}

func (c diskFreeLimitCommand) Run(ctx context.Context, s session) error {
	limit, err := parseLimit(c.Limit, config.ParseDiskFreeLimit, "absolute", "mem_relative", "relative")
	if err != nil {
		return usageError{fmt.Errorf("%w; give a size such as 2GB, or mem_relative 1.5", err)}
	}
	s.progress("Setting disk free limit to %s ...", strings.Join(c.Limit, " "))
	return s.setLimits(ctx, control.Limits{DiskFree: &limit})
}

// parseLimit reads a value in its usual form, or the keyword and a value in the other.
func parseLimit(words []string, parse func(form, text string) (config.Limit, error), usual, keyword, other string) (config.Limit, error) {
	switch {
	case len(words) == 1:
		return parse(usual, words[0])
	case len(words) == 2 && words[0] == keyword:
		return parse(other, words[1])
	}
	return config.Limit{}, errors.New("the limit is not understood")
}

func (s session) setLimits(ctx context.Context, limits control.Limits) error {
	var done control.LimitsSet
	if err := s.call(ctx, http.MethodPut, at(control.LimitsRoute), limits, &done); err != nil {
		return err
	}
	s.progress("It holds on %s, on each until it restarts.", strings.Join(done.Nodes, ", "))
	if len(done.Missed) > 0 {
		fmt.Fprintf(s.stderr, "agentctl: warning: no answer from %s, where the limit may be as it was\n", render.Escape(strings.Join(done.Missed, ", ")))
	}
	return s.result(done, "")
}
