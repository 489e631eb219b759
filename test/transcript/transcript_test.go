package transcript

import (
	"fmt"
	"strings"
	"testing"
)

func line(seq int, delta string) string {
	return fmt.Sprintf(`{"op":"record","seq":%d,"kind":"frame","frame":{"assistantMessageEvent":{"type":"text_delta","delta":%q}}}`+"\n", seq, delta)
}

func TestCheckNamesWhatWentMissingOrCameTwice(t *testing.T) {
	for name, c := range map[string]struct{ output, want string }{
		"whole":             {line(7, "w0 ") + line(8, "w1 "), "<nil>"},
		"torn last line":    {line(7, "w0 ") + line(8, "w1 ") + `{"op":"rec`, "<nil>"},
		"lost record":       {line(7, "w0 ") + line(9, "w1 "), "record 9 came after record 7"},
		"repeated record":   {line(7, "w0 ") + line(7, "w0 "), "record 7 came after record 7"},
		"swapped deltas":    {line(7, "w1 ") + line(8, "w0 "), `"w1 " in place of "w0 "`},
		"turn ending early": {line(7, "w0 "), "1 deltas in place of 2"},
	} {
		t.Run(name, func(t *testing.T) {
			records, err := Parse([]byte(c.output))
			if err != nil {
				t.Fatal(err)
			}
			if got := fmt.Sprint(records.Check(2)); !strings.Contains(got, c.want) {
				t.Errorf("Check gave %s, want %s", got, c.want)
			}
		})
	}
}
