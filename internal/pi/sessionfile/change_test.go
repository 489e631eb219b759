package sessionfile

import (
	"encoding/json"
	"io"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func scanned(t rapid.TB, file io.ReaderAt, from, to int) (Line, Entry) {
	lines := NewScanner(file, int64(from), int64(to))
	lines.Scan()
	entry, err := lines.Line().Parse()
	if err != nil {
		t.Fatal(err)
	}
	return lines.Line(), entry
}

func TestAMigrationChangesItsMembersAloneWhereverLongStringsAre(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		long := func() string {
			return `"` + strings.Repeat(`é\n`, rapid.SampledFrom([]int{0, 1, keptStringBytes/4 + 9}).Draw(t, "length")) + `"`
		}
		object := func(members ...string) string {
			space := rapid.SampledFrom([]string{"", " \t"}).Draw(t, "space")
			return space + "{" + strings.Join(rapid.Permutation(members).Draw(t, "order"), space+","+space) + space + "}" + space
		}
		members := []string{`"type":"message"`, `"a":` + long(), `"b" : ` + long(), `"message":` + object(`"role":"hookMessage"`, `"content":`+long())}
		text := object(append(members, rapid.SampledFrom([]string{`"id":` + long(), `"parentId":7`, `"firstKeptEntryIndex":1`}).Draw(t, "old"))...)
		file := strings.NewReader("\n" + text + "\r\n")
		line, entry := scanned(t, file, 1, file.Len())
		line, source, err := line.With(file, entry.Migration(1, 3)...)
		if err != nil {
			t.Fatal(err)
		}
		data, err := io.ReadAll(io.NewSectionReader(source, line.Offset, line.Size))
		var got, want map[string]any
		if err != nil || json.Unmarshal(data, &got) != nil || json.Unmarshal([]byte(text), &want) != nil || Checksum(0, data) != line.Checksum {
			t.Fatalf("%v: the line is not JSON, or fails its checksum: %.200s", err, data)
		}
		want["id"], want["parentId"], want["message"].(map[string]any)["role"] = "00000003", "00000002", "custom"
		if want["firstKeptEntryIndex"] != nil {
			delete(want, "firstKeptEntryIndex")
			want["firstKeptEntryId"] = "00000001"
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %.40v, want %.40v", got, want)
		}
	})
}

func allocated(do func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestALongEntryIsNotCopiedToBeMigratedOrDescribed(t *testing.T) {
	const size = 2 << 20
	text := `{"type":"message","message":{"role":"user","content":"` + strings.Repeat(`line\n`, size/6) + `"}}`
	file := strings.NewReader(text)
	if used := allocated(func() {
		line, entry := scanned(t, file, 0, len(text))
		if line, _, err := line.With(file, entry.Migration(1, 1)...); err != nil || line.Size <= int64(len(text)) {
			t.Fatalf("%v, with %d bytes", err, line.Size)
		}
	}); used > size/2 {
		t.Errorf("the migration took %d bytes", used)
	}

	for _, block := range []string{`{"type":"text","text":"` + strings.Repeat("x", 100) + `"}`, `{"type":"toolCall","name":"n"}`} {
		text := `{"type":"message","message":{"role":"assistant","content":[` + strings.Repeat(block+",", size/len(block)) + block + `]}}`
		line, _ := scanned(t, strings.NewReader(text), 0, len(text))
		if used := allocated(func() {
			if entry, err := line.Parse(); err != nil || entry.Item().Detail == "" {
				t.Fatalf("%v, or no detail", err)
			}
		}); used > size/2 {
			t.Errorf("describing many of %s took %d bytes", block, used)
		}
	}
}
