package main

type doctorCommands struct {
	Doctor doctorCommand `cmd:"" help:"Check every node, and name what to run next. Exits with 1 for a failure, and 3 for warnings only."`
	Report reportCommand `cmd:"" help:"Pack every node's status, history, checks, settings and logs into one archive, with secrets removed."`
}

type doctorCommand struct{}

type reportCommand struct {
	File string `arg:"" optional:"" help:"The archive to write (default: warren-report-TIME.tar.gz), or - for standard output."`
}

// warningsOnly is a result that is worth a look, and no failure.
type warningsOnly struct{ error }
