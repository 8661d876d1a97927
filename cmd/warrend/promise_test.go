package main

import (
	"testing"

	"github.com/alecthomas/kong"

	"github.com/warrenmq/warren/test/promise"
)

func TestCommandsAndFlagsAreAsPromised(t *testing.T) {
	promise.Keep(t, "warrend.txt", promise.Commands(kong.Must(new(commandLine), kong.Name("warrend")).Model.Node))
}
