package jsonscan

import (
	"bufio"
	"io"
)

const (
	// An outline keeps strings up to longString and whole arrays until it has grown to outlineBudget.
	// After that it keeps only short strings and no further array elements, so that the small members
	// which follow a large one are still there. At outlineLimit it keeps nothing more.
	longString    = 32 << 10
	shortString   = 512
	outlineBudget = 256 << 10
	outlineLimit  = 2 * outlineBudget
	outlineDepth  = 12
)

// Outline returns a shortened copy of the JSON value in r: long strings are cut, long arrays lose
// their ends, and what is nested deeply becomes null. It checks nothing, and takes input that breaks
// off as far as it goes.
func Outline(r io.Reader) []byte {
	o := outliner{in: bufio.NewReaderSize(r, 64<<10)}
	o.value(0)
	return o.out
}

type outliner struct {
	in  *bufio.Reader
	out []byte
}

// peek returns the next byte that starts a value or ends a container, or 0 at the end of input.
func (o *outliner) peek() byte {
	for {
		c, err := o.in.ReadByte()
		if err != nil {
			return 0
		}
		if !isSpace(c) && c != ',' && c != ':' {
			_ = o.in.UnreadByte() // It can't fail after ReadByte.
			return c
		}
	}
}

func (o *outliner) value(depth int) {
	switch c := o.peek(); {
	case c == '"' && len(o.out) < outlineBudget:
		o.text(longString)
	case c == '"':
		o.text(shortString)
	case (c == '{' || c == '[') && depth < outlineDepth:
		o.container(c, depth)
	case c == '{' || c == '[':
		_, _ = o.in.ReadByte()
		o.skipContainer()
		o.out = append(o.out, "null"...)
	default:
		o.scalar()
	}
}

func (o *outliner) container(open byte, depth int) {
	_, _ = o.in.ReadByte()
	o.out = append(o.out, open)
	for first := true; ; first = false {
		c := o.peek()
		ended := c == 0 || c == '}' || c == ']'
		full := len(o.out) > outlineLimit || open == '[' && len(o.out) > outlineBudget
		if ended || full {
			break
		}
		if !first {
			o.out = append(o.out, ',')
		}
		if open == '{' {
			o.text(shortString)
			o.out = append(o.out, ':')
		}
		o.value(depth + 1)
	}
	o.skipContainer()
	o.out = append(o.out, closing(open))
}

// skipContainer reads through the end of the container that is open.
func (o *outliner) skipContainer() {
	for depth := 1; depth > 0; {
		c, err := o.in.ReadByte()
		switch {
		case err != nil:
			return
		case c == '"':
			o.skipText()
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
}

// text copies a string, cut at about limit bytes, between characters and between escapes.
func (o *outliner) text(limit int) {
	_, _ = o.in.ReadByte()
	o.out = append(o.out, '"')
	start := len(o.out)
	for escape := 0; ; {
		if escape == 0 && len(o.out)-start >= limit {
			o.out = TrimPartialRune(o.out)
			o.skipText()
			break
		}
		c, err := o.in.ReadByte()
		if err != nil || c == '"' && escape == 0 {
			break
		}
		switch {
		case escape == 0 && c == '\\':
			escape = 1
		case escape == 1 && c == 'u':
			escape = 4
		case escape > 0:
			escape--
		}
		o.out = append(o.out, c)
	}
	o.out = append(o.out, '"')
}

// skipText reads through the end of the string that is open.
func (o *outliner) skipText() {
	for {
		c, err := o.in.ReadByte()
		if err != nil || c == '"' {
			return
		}
		if c == '\\' {
			_, _ = o.in.ReadByte()
		}
	}
}

func (o *outliner) scalar() {
	start := len(o.out)
	for {
		c, err := o.in.ReadByte()
		if err != nil {
			break
		}
		if isSpace(c) || c == ',' || c == '}' || c == ']' {
			_ = o.in.UnreadByte()
			break
		}
		if len(o.out)-start <= shortString {
			o.out = append(o.out, c)
		}
	}
	if size := len(o.out) - start; size == 0 || size > shortString {
		o.out = append(o.out[:start], "null"...)
	}
}
