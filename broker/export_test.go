package broker

// WithCountLimit lowers the limits on queues, exchanges, bindings and consumers to one that a test can reach.
func (c Config) WithCountLimit(limit int) Config {
	c.countLimit = limit
	return c
}
