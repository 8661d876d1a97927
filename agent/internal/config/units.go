package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// This file reads quantities as rabbitmq.conf spells them, with or without quotes.

// Limit is an amount of memory or disk. At most one of its fields is set.
type Limit struct {
	Absolute uint64 `json:"absolute,omitempty"`
	// Relative is a multiple of the machine's memory, for a disk too.
	Relative float64 `json:"relative,omitempty"`
}

// Bytes is the limit on a machine with that much memory.
func (l Limit) Bytes(memory uint64) uint64 {
	return l.Absolute + uint64(min(max(l.Relative, 0), maxRelativeDisk)*float64(memory))
}

const (
	maxRelativeDisk = 1000
	// A smaller number with no unit may have been meant as a share or a percentage.
	minBareBytes = 1000
)

var sizeSpelling = regexp.MustCompile(`(?i)^(\d+(?:\.\d+)?) ?(?:([kmgt])(i?b)?|b)?$`)

// ParseMemoryWatermark reads vm_memory_high_watermark. The form is "absolute",
// "relative", or empty to leave that to the text.
func ParseMemoryWatermark(form, text string) (Limit, error) { return limitReader(form, 1)(text) }

// ParseDiskFreeLimit reads disk_free_limit, in the same forms.
func ParseDiskFreeLimit(form, text string) (Limit, error) {
	return limitReader(form, maxRelativeDisk)(text)
}

func limitReader(form string, maxRelative float64) func(any) (Limit, error) {
	return func(value any) (Limit, error) {
		text := spelling(value)
		share, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
		if strings.HasSuffix(text, "%") {
			share /= 100
		}
		if form == "absolute" || (form == "" && (err != nil || share >= minBareBytes)) {
			size, err := readSize(value)
			return Limit{Absolute: size}, err
		}
		if err != nil || !(0 <= share && share <= maxRelative) {
			return Limit{}, fmt.Errorf("a share of the machine's memory is a number from 0 to %g", maxRelative)
		}
		if form == "" && share > 1 {
			return Limit{}, fmt.Errorf(`%s could be a size or a multiple of the machine's memory: add a unit, as in "%[1]sGB", or say relative`, text)
		}
		return Limit{Relative: share}, nil
	}
}

// readSize follows RabbitMQ, where k, M and G count in 1024s, as KiB, MiB and GiB do.
func readSize(value any) (uint64, error) {
	text := spelling(value)
	parts := sizeSpelling.FindStringSubmatch(text)
	if parts == nil || (parts[2] == "" && strings.Contains(text, ".")) {
		return 0, errors.New("a size is whole bytes, or a number and a unit: kB, MB, GB, TB, KiB, MiB, GiB or TiB")
	}
	if parts[2] != "" && parts[3] == "" {
		text += "iB"
	}
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 {
		return 0, errors.New("the size is too large")
	}
	return size, nil
}

func sizeBetween(least, most uint64) func(any) (int, error) {
	return func(value any) (int, error) {
		size, err := readSize(value)
		if err == nil && (size < least || size > most) {
			err = fmt.Errorf("must be from %s to %s", humanize.IBytes(least), humanize.IBytes(most))
		}
		return int(size), err
	}
}

func readCount(value any) (count uint64, ok bool) {
	count, err := strconv.ParseUint(spelling(value), 10, 63)
	return count, err == nil
}

// readTime takes a bare number in the unit that RabbitMQ gives the key.
func readTime(value any, unit time.Duration) (time.Duration, bool) {
	if count, ok := readCount(value); ok {
		return time.Duration(count) * unit, count <= uint64(math.MaxInt64/unit)
	}
	duration, err := time.ParseDuration(spelling(value))
	return duration, err == nil && duration >= 0
}

func readBool(value any) (bool, error) {
	choice, err := oneOf("true", "false")(spelling(value))
	return choice == "true", err
}

func isNone(value any) bool {
	_, err := oneOf("none", "infinity", "undefined", "false")(spelling(value))
	return err == nil
}

// spelling is a single value as it would stand in rabbitmq.conf, and empty for any other.
func spelling(value any) string {
	switch value := value.(type) {
	case string:
		return strings.TrimSpace(value)
	case int64, bool:
		return fmt.Sprint(value)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return ""
}
