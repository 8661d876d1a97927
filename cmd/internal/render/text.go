// Package render turns what Warren knows into text that is safe for a terminal.
// Each file serves one command. Whatever comes from outside goes through [Escape].
package render

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/dustin/go-humanize"
)

// Escape spells out, as Go escapes, whatever could move the cursor, start a line or
// give a terminal an order.
func Escape(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// JSON writes value indented. It also escapes the control characters that
// encoding/json lets through, such as DEL and the 8-bit CSI.
func JSON(out io.Writer, value any) error {
	encoded, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return EncodedJSON(out, encoded)
}

// EncodedJSON is [JSON] for what is laid out already, with spaces and line feeds.
func EncodedJSON(out io.Writer, encoded []byte) error {
	var safe strings.Builder
	for _, r := range string(encoded) {
		if r == '\n' || unicode.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := fmt.Fprintln(out, safe.String())
	return err
}

// Duration is precise to the millisecond below a second, and to 10 ms above.
func Duration(d time.Duration) string {
	if d = d.Round(time.Millisecond); d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

// Date is the day in UTC.
func Date(t time.Time) string { return t.UTC().Format(time.DateOnly) }

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func share(done, total int64) string {
	return fmt.Sprintf("%s of %s (%d%%)", size(done), size(total), 100*done/max(total, 1))
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

func timestamp(t time.Time) string { return t.UTC().Format(time.DateTime) }
