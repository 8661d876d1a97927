// Package shell gives a command line its man page and its completions.
package shell

import (
	"strings"
	"text/template"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

// Complete answers a shell that has set COMP_LINE, and then exits. Otherwise it does nothing.
func Complete(parser *kong.Kong) { kongplete.Complete(parser) }

const manPage = `{{define "parts"}}
{{- range .Positional}}.TP
\fI{{roff .Summary}}\fP
\&{{roff .Help}}
{{end}}
{{- range .Flags}}{{if not .Hidden}}.TP
\fB{{roff .String}}\fP
\&{{roff .Help}}
{{end}}{{end}}
{{- end -}}
.TH {{upper .Name}} 1 "" Warren
.nh
.ad l
.SH NAME
{{.Name}} \- {{roff .Help}}
.SH SYNOPSIS
\fB{{.Name}}\fP [\fIoptions\fP] {{if .DefaultCmd}}[\fIcommand\fP]{{else}}\fIcommand\fP{{end}} [\fIarguments\fP]
.SH OPTIONS
{{template "parts" .}}.SH COMMANDS
{{range .Leaves true}}{{if not .Hidden}}.SS {{roff .Summary}}
\&{{roff .Help}}
{{template "parts" .}}{{end}}{{end -}}
.SH FILES
/etc/warren/warren.toml is the configuration, and /var/lib/warren holds the messages.
.SH SEE ALSO
warrend(1), agentctl(1), and the manual in /usr/share/doc/warren, which begins with install.md.
`

var roff = strings.NewReplacer(`\`, `\e`, "-", `\-`, `"`, `\(dq`, "'", `\(aq`, "\n", " ")

// ManFlag prints the man page, and exits.
type ManFlag bool

// BeforeApply is called by kong.
func (ManFlag) BeforeApply(parser *kong.Kong) error {
	page := template.Must(template.New("page").Funcs(template.FuncMap{"roff": roff.Replace, "upper": strings.ToUpper}).Parse(manPage))
	if err := page.Execute(parser.Stdout, parser.Model); err != nil {
		return err
	}
	parser.Exit(0)
	return nil
}
