package control

import "testing"

func TestOnlyTheFirstFormatOfABlankDeviceNeedsNoForce(t *testing.T) {
	for plan, allowed := range map[FormatPlan]bool{
		{}:              true,
		{Holds: "ext4"}: false,
		{Served: true}:  false,
		{Holds: "ext4", Served: true, Force: true}: true,
	} {
		if err := plan.Check(); (err == nil) != allowed {
			t.Errorf("%+v: got %v", plan, err)
		}
	}
}
