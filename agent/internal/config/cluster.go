package config

import (
	"errors"
	"strings"
)

// PartitionHandling is what a node does while it is in a minority.
type PartitionHandling string

const (
	// PauseMinority closes its listeners and its clients' connections.
	PauseMinority PartitionHandling = "pause_minority"
	// Autoheal confirms publishes into a spool on its own disk, and passes them on later.
	Autoheal PartitionHandling = "autoheal"
)

func readPartitionHandling(value any) (PartitionHandling, error) {
	switch text, _ := value.(string); strings.ToLower(text) {
	case "ignore":
		return "", errors.New("ignore would let both sides diverge, which Warren never does; autoheal keeps a minority taking publishes, and loses none of them")
	case "pause_if_all_down":
		return "", errors.New("the majority always carries on, and no list of nodes can change that; to favour one site, give it more nodes or a witness")
	}
	choice, err := oneOf(string(PauseMinority), string(Autoheal))(value)
	return PartitionHandling(choice), err
}

// readLocator takes the spellings of both keys, and returns the older.
func readLocator(value any) (string, error) {
	choice, err := oneOf("client-local", "min-masters", "balanced", "least-leaders", "random")(value)
	if choice == "balanced" || choice == "least-leaders" {
		choice = "min-masters"
	}
	return choice, err
}

func (c *Config) checkLocator() error {
	const older, newer = "queue_master_locator", "queue_leader_locator"
	if c.sets(older) && c.sets(newer) {
		return c.Problem(c.later(older, newer), "%s and %s are the same setting; keep one", older, newer)
	}
	return nil
}
