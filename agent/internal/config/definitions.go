package config

// Definitions says what a node imports when it starts.
type Definitions struct {
	// Path is a file or a directory, or empty for nothing.
	Path                             string
	EvenIfUnchanged, SkipUnsupported bool
}

// DefinitionsKey is the one of the two names for [Definitions.Path] that the file uses.
func (c *Config) DefinitionsKey() string {
	return c.later("load_definitions", "definitions.local.path")
}

func (c *Config) checkDefinitions() error {
	if c.values["load_definitions"] != nil && c.values["definitions.local.path"] != nil {
		return c.Problem(c.DefinitionsKey(), "load_definitions and definitions.local.path are the same setting; keep one")
	}
	return nil
}

func readOpposite(value any) (bool, error) {
	on, err := readBool(value)
	return !on, err
}
