// Package shell gives a command line its man page and its completions.
package shell

import (
	"fmt"

	"github.com/alecthomas/kong"
	mangokong "github.com/alecthomas/mango-kong"
	"github.com/muesli/roff"
	"github.com/willabides/kongplete"
)

// Complete answers a shell that has set COMP_LINE, and then exits. Otherwise it does nothing.
func Complete(parser *kong.Kong) { kongplete.Complete(parser) }

// ManFlag prints the man page, and exits.
type ManFlag bool

// BeforeApply is called by kong.
func (ManFlag) BeforeApply(parser *kong.Kong) error {
	page := mangokong.NewManPage(1, parser.Model).
		WithSection("Files", "/etc/warren/warren.toml is the configuration, and /var/lib/warren holds the messages.").
		WithSection("See also", "warrend(1), agentctl(1), and the manual in /usr/share/doc/warren, which begins with install.md.")
	if _, err := fmt.Fprintln(parser.Stdout, page.Build(roff.NewDocument())); err != nil {
		return err
	}
	parser.Exit(0)
	return nil
}
