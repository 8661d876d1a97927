package main

type backupCommands struct {
	Backup  backupCommand  `cmd:"" help:"Save the definitions, users and durable messages to a file, while clients carry on."`
	Restore restoreCommand `cmd:"" help:"Load a backup into a blank cluster. Its users replace the cluster's default user."`
	Export  exportCommand  `cmd:"" help:"Print, as lines of JSON, the messages of a stopped node, a set-aside tail or a backup."`
}

// standardStream stands for standard input or output, in place of a file's name.
const standardStream = "-"

type backupCommand struct {
	File     string `arg:"" help:"The file to write, or - for standard output."`
	SkipDown bool   `help:"Go on without the messages of mirrored queues that have no master, and name those queues."`
}

type restoreCommand struct {
	File  string `arg:"" help:"The backup. With --check, - is standard input."`
	Check bool   `help:"Only check that the file is whole. That needs no daemon."`
}

type exportCommand struct {
	Source string `arg:"" optional:"" help:"A data directory, a set-aside directory or a backup file (default: this node's data_dir)."`
	Queue  string `placeholder:"QUEUE" help:"Only the queues of this name. Without --vhost, all virtual hosts are searched."`
	Output string `short:"o" default:"-" placeholder:"FILE" help:"The file to write (default: standard output)."`
}
