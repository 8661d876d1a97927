package main

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/warrenmq/warren/cmd/internal/render"
)

// output prints for people or, with --json, for programs.
type output struct {
	to                   io.Writer
	json, quiet, headers bool
}

func (o output) result(value any, text string) error {
	if o.json {
		return render.JSON(o.to, value)
	}
	_, err := io.WriteString(o.to, text)
	return err
}

// table is aligned on a terminal, and elsewhere has a tab between cells. Its first row is the heading.
func (o output) table(rows [][]string) string {
	if !o.headers || len(rows) == 1 {
		rows = rows[1:]
	}
	return render.Table(rows, isTerminal(o.to))
}

func (o output) progress(format string, args ...any) {
	if !o.json && !o.quiet {
		fmt.Fprintln(o.to, render.Escape(fmt.Sprintf(format, args...)))
	}
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
