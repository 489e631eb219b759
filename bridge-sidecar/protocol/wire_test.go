package protocol_test

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// fixtureLines returns a message of each op and a record of each event, with every field set. Clients
// rely on them all, so lines may be added to the file but none changed.
func fixtureLines(t testing.TB) [][]byte {
	t.Helper()
	return bytes.Split(bytes.TrimSpace(read(t, "testdata/v1.jsonl")), []byte("\n"))
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// covers reports whether got has all that want has.
func covers(got, want any) bool {
	members, isObject := want.(map[string]any)
	if !isObject {
		return reflect.DeepEqual(got, want)
	}
	object, _ := got.(map[string]any)
	for name, value := range members {
		if !covers(object[name], value) {
			return false
		}
	}
	return true
}

func TestEveryMessageOfVersion1KeepsItsFields(t *testing.T) {
	for _, line := range fixtureLines(t) {
		message, err := protocol.Unmarshal(line)
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		if record, ok := message.(*protocol.Record); ok {
			if _, unknown := record.Event.(*protocol.UnknownEvent); unknown {
				t.Errorf("the event is no longer known: %s", line)
			}
		}
		again, err := protocol.Marshal(message)
		var got, want any
		if err != nil || json.Unmarshal(again, &got) != nil || json.Unmarshal(line, &want) != nil || !covers(got, want) {
			t.Errorf("%s\ncame back as\n%s (%v)", line, again, err)
		}
	}
}

// wireNames returns the field names, ops, event types, routes and enumerated values in the package's source.
func wireNames(t *testing.T) map[string]bool {
	names := map[string]bool{}
	add := func(expression ast.Expr) {
		if literal, ok := expression.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			name, _ := strconv.Unquote(literal.Value)
			names[name] = true
		}
	}
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		for node := range ast.Preorder(file) {
			switch n := node.(type) {
			case *ast.Field:
				if n.Tag != nil {
					name, _, _ := strings.Cut(reflect.StructTag(strings.Trim(n.Tag.Value, "`")).Get("json"), ",")
					names[name] = true
				}
			case *ast.ValueSpec:
				if n.Names[0].IsExported() && len(n.Values) == 1 {
					add(n.Values[0])
				}
			case *ast.FuncDecl:
				if n.Name.Name == "Op" || n.Name.Name == "EventType" {
					add(n.Body.List[0].(*ast.ReturnStmt).Results[0])
				}
			}
		}
	}
	delete(names, "-")
	return names
}

func TestTheProtocolPageMentionsEveryName(t *testing.T) {
	page := read(t, "../../docs/protocol.md")
	words := strings.FieldsFunc(string(page), func(r rune) bool { return strings.ContainsRune("`\" \n{},:?|", r) })
	mentioned := map[string]bool{}
	for _, word := range words {
		mentioned[word], mentioned[path.Dir(word)], mentioned[path.Base(word)] = true, true, true
	}
	names := wireNames(t)
	if !names["turn_ended"] || !names["bridgeId"] || !names["cursor_trimmed"] {
		t.Fatalf("the search of the source misses names: %v", names)
	}
	for name := range names {
		if !mentioned[name] {
			t.Errorf("docs/protocol.md does not mention %q", name)
		}
	}
}
