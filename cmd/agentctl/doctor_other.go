//go:build !linux

package main

import (
	"context"
	"errors"

	"github.com/warrenmq/warren/agent/control"
)

func (session) diagnoseStopped(context.Context, error) (control.Diagnosis, error) {
	return control.Diagnosis{}, errors.New("no node runs on this system; name one with --url")
}

func (reportCommand) Run() error {
	return errors.New("report works only on Linux; run agentctl on a node, or on any Linux machine with --url")
}
