package jsonscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

var samples = []string{
	`{}`, ` { } `, "{}\r", `{"a":[1,-0.5e+10,0,true,false,null,"\u00e9\n😀",{"b":[]}]}`, `{"a":1E3,"b":-0}`,
	``, `null`, `[]`, `5`, `"a"`, `{`, `{}}`, `{}{}`, `{},`, `{"a"}`, `{"a":}`, `{"a":1,}`, `{,}`, `{"a":[1,]}`, `{"a":[}]`,
	`{"a":01}`, `{"a":1.}`, `{"a":-}`, `{"a":1e}`, `{"a":1e+}`, `{"a":tru}`, `{"a":truee}`, `{"a":"\x"}`, `{"a":"\u12g4"}`,
	"{\"a\":\"\x01\"}", "{\"a\":\"\xff\"}", "{\"a\":\"\xf0\x9f\"}", `{"a":1 2}`, `{1:2}`, `{"a":"b`, "{\"a\":1\x05}",
}

func FuzzCheckAgreesWithEncodingJSON(f *testing.F) {
	for _, sample := range samples {
		f.Add([]byte(sample))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		want := json.Valid(data) && utf8.Valid(data) && bytes.HasPrefix(bytes.TrimSpace(data), []byte("{"))
		whole, streamed := Check(data, 10000), CheckReader(iotest.OneByteReader(bytes.NewReader(data)), 10000)
		if (whole == nil) != want || (streamed == nil) != want {
			t.Fatalf("%q: valid is %t, but Check gave %v and CheckReader %v", data, want, whole, streamed)
		}
		outline := Outline(bytes.NewReader(data))
		if !want {
			return
		}
		var before, after any
		if err := json.Unmarshal(data, &before); err != nil || len(data) > shortString || Check(data, outlineDepth) != nil {
			before = nil
		}
		if !json.Valid(outline) || before != nil && (json.Unmarshal(outline, &after) != nil || !reflect.DeepEqual(before, after)) {
			t.Fatalf("the outline of %q is %q", data, outline)
		}
	})
}

func TestDepthIsBounded(t *testing.T) {
	nested := func(depth int) []byte {
		return []byte(`{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}")
	}
	if err := Check(nested(100), 100); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if err := Check(nested(101), 100); !errors.Is(err, ErrTooDeep) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestAnOutlineKeepsWhatFollowsTheBulk(t *testing.T) {
	part := `{"text":"` + strings.Repeat(`é\u00e9\"😀`, 10_000) + `"}`
	frame := `{"content":[` + strings.Repeat(part+",", 40) + part + `],"stopReason":"stop","usage":{"input":7}}`
	outline := Outline(strings.NewReader(frame))
	if err := Check(outline, 100); err != nil || len(outline) > outlineLimit {
		t.Fatalf("the outline has %d bytes: %v", len(outline), err)
	}
	if got := gjson.GetBytes(outline, "[stopReason,usage.input]").Raw; got != `["stop",7]` {
		t.Errorf("the outline ends with %s", got)
	}
	if got := gjson.GetBytes(Outline(strings.NewReader(`{"type":"response","data":["abc`)), "type").Str; got != "response" {
		t.Errorf("the type of a frame that breaks off is %q", got)
	}
}

func TestMembersAreThoseThatAParserFinds(t *testing.T) {
	long := strings.Repeat(`\u00e9`, 20_000)
	for _, object := range []string{
		`{}`, ` { "a" : 1 , "a" : [ {"b":2} , ":" ] } `, `{"t\u0079pe":"\\","x":"\",}","y":{"z":{}},"":null}`, `{"a":"` + long + `","b":true}`,
	} {
		var got, want []string
		for name, value := range Members([]byte(object)) {
			got = append(got, name, string(value))
		}
		for name, value := range gjson.Parse(object).ForEach {
			want = append(want, name.Str, value.Raw)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%.80s has the members %.80q, want %.80q", object, got, want)
		}
	}
	if got := Preview([]byte(`"` + long + `"`)).Str; len(got) < 8<<10 || len(got) > longString || strings.Trim(got, "é") != "" {
		t.Errorf("the preview of a long string has %d bytes: %.40q", len(got), got)
	}
}
