package main

import (
	"testing"

	"github.com/alecthomas/kong"

	"github.com/warrenmq/warren/test/promise"
)

func TestCommandsAndFlagsAreAsPromised(t *testing.T) {
	promise.Keep(t, "agentctl.txt", promise.Commands(kong.Must(new(commandLine), kong.Name("agentctl")).Model.Node))
}
