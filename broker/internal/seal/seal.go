// Package seal keeps other programs from implementing an exported interface, so that it may gain methods.
package seal

// Required is embedded in such an interface.
type Required interface{ sealed() }

// Granted is embedded in what implements it.
type Granted struct{}

func (Granted) sealed() {}
