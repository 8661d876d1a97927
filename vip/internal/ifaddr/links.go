package ifaddr

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// CheckLinks fails unless every address's interface is up and has a carrier.
func (t *Table) CheckLinks() error {
	checked := map[string]bool{}
	for _, a := range t.addresses {
		if checked[a.link] {
			continue
		}
		checked[a.link] = true
		switch link, err := t.linkNamed(a.link); {
		case err != nil:
			return err
		case link.Attrs().RawFlags&unix.IFF_UP == 0:
			return fmt.Errorf("%s is down", a.link)
		case link.Attrs().RawFlags&unix.IFF_RUNNING == 0:
			return fmt.Errorf("%s has no carrier", a.link)
		}
	}
	return nil
}
