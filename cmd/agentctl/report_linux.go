package main

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/stopped"
	"github.com/warrenmq/warren/cmd/internal/render"
	"github.com/warrenmq/warren/cmd/internal/version"
)

// reportSummary is what the command says of the archive.
type reportSummary struct {
	File    string   `json:"file"`
	Nodes   []string `json:"nodes"`
	Missing []string `json:"missing"`
}

func (c reportCommand) Run(ctx context.Context, s session) error {
	now := time.Now()
	folder := "warren-report-" + now.UTC().Format("20060102-150405")
	summary, done := s.output, reportSummary{File: cmp.Or(c.File, folder+".tar.gz"), Nodes: []string{}, Missing: []string{}}
	if c.File == standardStream {
		if isTerminal(s.to) {
			return usageError{errors.New("a report is not text, so name a file or redirect standard output")}
		}
		summary.to = s.stderr
	}
	err := s.writeFile(ctx, done.File, func(file io.Writer) error {
		dossiers, err := s.dossiers(ctx)
		if err != nil {
			return err
		}
		return writeArchive(file, folder, now, archiveFiles(dossiers, &done))
	})
	if err != nil {
		return err
	}
	text := render.Escape(fmt.Sprintf("Wrote %s, about %s.", done.File, english.WordSeries(done.Nodes, "and"))) + "\n"
	for _, missing := range done.Missing {
		text += render.Escape("Left out: "+missing) + "\n"
	}
	return summary.result(done, text+"Secrets are removed. It still names addresses, users and queues, so read it before you send it.\n")
}

func (s session) dossiers(ctx context.Context) (dossiers []control.Dossier, err error) {
	_, daemonErr := s.status(ctx)
	if daemonErr == nil || s.url != nil {
		err = s.get(ctx, at(control.DossiersRoute), &dossiers)
		return dossiers, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	return stopped.Dossiers(ctx, s.settings.File, daemonErr)
}

// archiveFiles gives each node a folder, and puts a text beside each JSON file that has one.
func archiveFiles(dossiers []control.Dossier, done *reportSummary) map[string]string {
	files := map[string]string{"agentctl-version.txt": version.String() + "\n"}
	for _, dossier := range dossiers {
		folder := ""
		if dossier.Node != "" && len(dossier.Files) > 0 {
			folder, done.Nodes = "node-"+path.Base(dossier.Node), append(done.Nodes, dossier.Node)
		}
		for name, text := range dossier.Files {
			files[path.Join(folder, path.Base(name))] = text
		}
		addText(files, path.Join(folder, "status"), render.Status)
		addText(files, path.Join(folder, "history"), render.History)
		addText(files, path.Join(folder, "doctor"), render.Diagnosis)
		for _, missing := range dossier.Missing {
			done.Missing = append(done.Missing, cmp.Or(dossier.Node, "the cluster")+": "+missing)
		}
	}
	if len(done.Missing) > 0 {
		files["missing.txt"] = strings.Join(done.Missing, "\n") + "\n"
	}
	return files
}

func addText[Value any](files map[string]string, stem string, describe func(Value) string) {
	var value Value
	if json.Unmarshal([]byte(files[stem+".json"]), &value) == nil {
		files[stem+".txt"] = describe(value)
	}
}

func writeArchive(to io.Writer, folder string, now time.Time, files map[string]string) error {
	packed := gzip.NewWriter(to)
	archive := tar.NewWriter(packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := archive.WriteHeader(&tar.Header{Name: folder + "/" + name, Mode: 0o600, Size: int64(len(files[name])), ModTime: now.Truncate(time.Second)}); err != nil {
			return err
		}
		if _, err := io.WriteString(archive, files[name]); err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), packed.Close())
}
