//go:build !race

package simulation

import "math"

const mostSeeds = math.MaxUint64
