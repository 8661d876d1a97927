package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/warrenmq/warren/cmd/internal/render"
	"github.com/warrenmq/warren/cmd/internal/setup"
)

type initCommand struct {
	Node    string   `placeholder:"NAME" help:"This node's name (default: the host's)."`
	Nodes   []string `placeholder:"NAME=ADDRESS" help:"The nodes of a new cluster, this one among them. Leave it out for a lone node, or one that is to join."`
	Witness []string `placeholder:"NAME" help:"One of those that holds no messages, and only votes."`
	VIP     []string `name:"vip" placeholder:"ADDRESS/LENGTH" help:"The floating address that clients connect to."`
	Cookie  string   `placeholder:"FILE" help:"A copy of the first node's cookie. The first node makes a fresh one."`
	DataDir string   `placeholder:"DIR" default:"/var/lib/warren" help:"Where the messages go (default: ${default})."`
}

func (c initCommand) Run(o options, out output) error {
	done, err := setup.Write(setup.Node{
		ConfigFile: o.Config, Name: c.Node, Nodes: c.Nodes, Witnesses: c.Witness, VIPs: c.VIP,
		CookieFrom: c.Cookie, DataDir: c.DataDir, User: cmp.Or(o.Username, "app"), PasswordFrom: o.PasswordFile,
	})
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, file := range done.Wrote {
		fmt.Fprintf(&text, "Wrote %s.\n", render.Escape(file))
	}
	fmt.Fprintf(&text, "The login is %s, and its password is default_pass in %s.\n\nNext:\n", render.Escape(done.User), render.Escape(done.ConfigFile))
	for i, step := range done.Next {
		fmt.Fprintf(&text, "  %d. %s\n", i+1, render.Escape(step))
	}
	return out.result(done, text.String())
}
