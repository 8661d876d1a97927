//go:build !linux

package main

import "errors"

var errNeedsLinux = errors.New("backup, restore and export work only on Linux; run agentctl on a node, or on any Linux machine with --url or the files")

func (backupCommand) Run() error  { return errNeedsLinux }
func (restoreCommand) Run() error { return errNeedsLinux }
func (exportCommand) Run() error  { return errNeedsLinux }
