package definitions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

func checkSyntax(text []byte) error {
	// The JSON decoder would put another character in its place, and so change a name or a password.
	for offset := 0; offset < len(text); {
		r, size := utf8.DecodeRune(text[offset:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			return fmt.Errorf("%s: this is not UTF-8; save the file as that, and not compressed", position(text, offset))
		}
		offset += size
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return errors.New("the file is empty; if it came from an export, that has failed")
	}
	failure, bad := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(skipped)))
	if !bad {
		return nil
	}
	if strings.Contains(failure.Error(), "unexpected end") {
		return fmt.Errorf("%s: the JSON ends too soon; the file is cut short, or lacks a closing bracket", position(text, len(text)))
	}
	return fmt.Errorf("%s: %w; correct the JSON, which allows no comments and no comma after a last item", position(text, int(failure.Offset)-1), failure)
}

type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

func position(text []byte, offset int) string {
	before := text[:offset]
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])+1)
}
