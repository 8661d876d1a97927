package broker

import (
	"context"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/engine"
)

// CheckImport is the dry run of an import, with no broker. It is into one that has nothing at all
// if blank is set, and otherwise into one that has whatever the definitions refer to.
func CheckImport(ctx context.Context, d admin.Definitions, options admin.ImportOptions, blank bool) (admin.ImportReport, error) {
	return engine.CheckImport(ctx, d, options, blank, Config{}.withDefaults().engineLimits())
}
