package providers

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
)

const jsonString = `"(?:[^"\\]|\\.)*"`

// Pi allows both in models.json. The first group is what stays.
var (
	comment       = regexp.MustCompile(`(` + jsonString + `)|//.*`)
	trailingComma = regexp.MustCompile(`(` + jsonString + `)|,(\s*[\]}])`)
)

// node is a JSON value that can be edited. It keeps the order of members, by which Pi picks a default model.
// A nil node is an absent value, and can be read.
type node struct {
	raw string
	// The rest is filled in when the value is first looked into. An array's names are its indexes.
	names    []string
	children map[string]*node
}

// parse reads one of Pi's files. An empty one is an empty object. The error quotes nothing, as the text holds keys.
func parse(name string, content []byte) (*node, error) {
	text := comment.ReplaceAllString(decode(string(content)), "$1")
	text = trailingComma.ReplaceAllString(text, "$1$2")
	if strings.TrimSpace(text) == "" {
		return newObject(), nil
	}
	var raw json.RawMessage
	err := json.Unmarshal([]byte(text), &raw)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + strings.Count(text[:max(syntax.Offset-1, 0)], "\n")
		return nil, fmt.Errorf("%s is not valid JSON at line %d", name, line)
	}
	root := &node{raw: string(raw)}
	if !root.isObject() {
		return nil, fmt.Errorf("%s is not a JSON object", name)
	}
	return root, nil
}

// decode reads text as Pi does, without a byte order mark.
func decode(text string) string {
	decoded, _ := unicode.UTF8BOM.NewDecoder().String(text) // It replaces what is not UTF-8, and so never fails.
	return decoded
}

func newObject() *node { return &node{raw: "{}"} }

func newString(text string) *node { return &node{raw: quote(text)} }

func quote(text string) string {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return string(quoted)
}

func (n *node) isObject() bool { return n != nil && strings.HasPrefix(n.raw, "{") }

func (n *node) isArray() bool { return n != nil && strings.HasPrefix(n.raw, "[") }

// text returns a string's value, and nothing for any other.
func (n *node) text() string {
	if n == nil {
		return ""
	}
	return gjson.Parse(n.raw).Str
}

func (n *node) setText(text string) { n.raw = quote(text) }

// keys returns the names of an object's members, or an array's indexes.
func (n *node) keys() []string {
	if !n.isObject() && !n.isArray() {
		return nil
	}
	if n.children == nil {
		n.children = map[string]*node{}
		gjson.Parse(n.raw).ForEach(func(key, value gjson.Result) bool {
			name := key.Str
			if n.isArray() {
				name = strconv.Itoa(len(n.names))
			}
			n.set(name, &node{raw: value.Raw})
			return true
		})
	}
	return n.names
}

func (n *node) get(name string) *node {
	if len(n.keys()) == 0 {
		return nil
	}
	return n.children[name]
}

// set lets the later of two members with one name win, as Pi does.
func (n *node) set(name string, value *node) {
	if n.get(name) == nil {
		n.names = append(n.names, name)
	}
	n.children[name] = value
}

// object returns a member, after making it an object if it is none.
func (n *node) object(name string) *node {
	if !n.get(name).isObject() {
		n.set(name, newObject())
	}
	return n.get(name)
}

func (n *node) remove(name string) {
	n.names = slices.DeleteFunc(slices.Clone(n.keys()), func(other string) bool { return other == name })
	delete(n.children, name)
}

// encode leaves the parts that were not looked into as they were written.
func (n *node) encode() []byte { return []byte(n.format("\n") + "\n") }

func (n *node) format(newline string) string {
	if n.children == nil {
		return n.raw
	}
	indented := newline + "  "
	var members []string
	for _, name := range n.names {
		label := ""
		if n.isObject() {
			label = quote(name) + ": "
		}
		members = append(members, indented+label+n.children[name].format(indented))
	}
	opening, closing := n.raw[:1], n.raw[len(n.raw)-1:]
	return opening + strings.Join(members, ",") + newline + closing
}
