//go:build !linux

package main

import "errors"

var errNeedsNode = errors.New("doctor and report look at the machine that they run on; run agentctl on a node")

func (doctorCommand) Run() error { return errNeedsNode }
func (reportCommand) Run() error { return errNeedsNode }
