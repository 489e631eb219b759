// Package jsonscan checks and shortens JSON objects of any size in constant memory. The decoders of
// the standard library hold at least one whole string, and one string of Pi's can be 60 MB.
package jsonscan

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"
)

// The ways in which input fails a check.
var (
	ErrSyntax  = errors.New("not one JSON object in UTF-8")
	ErrTooDeep = errors.New("nested too deeply")
)

// Check reports whether data is exactly one JSON object, in UTF-8, nested no deeper than maxDepth.
func Check(data []byte, maxDepth int) error {
	s := scanner{maxDepth: maxDepth}
	err := s.scan(data)
	if err == nil && (!s.complete() || !utf8.Valid(data)) {
		return ErrSyntax
	}
	return err
}

// CheckReader is Check for all that r gives.
func CheckReader(r io.Reader, maxDepth int) error {
	s := scanner{maxDepth: maxDepth}
	buffer := make([]byte, 64<<10)
	for held := 0; ; {
		n, err := r.Read(buffer[held:])
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		last, chunk := err != nil, buffer[:held+n]
		whole := chunk
		if !last {
			whole = TrimPartialRune(chunk)
		}
		if err := s.scan(whole); err != nil {
			return err
		}
		if !utf8.Valid(whole) || last && !s.complete() {
			return ErrSyntax
		}
		if last {
			return nil
		}
		held = copy(buffer, chunk[len(whole):])
	}
}

// TrimPartialRune drops a character that the end of data cuts in two.
func TrimPartialRune(data []byte) []byte {
	for i := len(data) - 1; i >= 0 && i > len(data)-utf8.UTFMax; i-- {
		if utf8.RuneStart(data[i]) {
			if utf8.FullRune(data[i:]) {
				break
			}
			return data[:i]
		}
	}
	return data
}

// step is what the scanner expects next.
type step uint8

const (
	topObject step = iota
	keyOrClose
	key
	colon
	valueOrClose
	value
	afterValue
	// From here on the scanner is inside a token, where white space means something.
	inString
	inEscape
	inHex
	inWord
	afterMinus
	afterZero
	inInteger
	afterPoint
	inFraction
	afterE
	afterExponentSign
	inExponent
	invalid
)

type scanner struct {
	step step
	// afterString is the step that follows the string being read.
	afterString step
	// open holds the closing bracket of each open container.
	open     []byte
	maxDepth int
	// word is the rest of true, false or null; hex counts the digits left of a \u escape.
	word string
	hex  int
}

var plainInString = func() (plain [256]bool) {
	for c := int(' '); c < len(plain); c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

func (s *scanner) complete() bool { return s.step == afterValue && len(s.open) == 0 }

func (s *scanner) scan(data []byte) error {
	for i := 0; i < len(data); i++ {
		if s.step == inString {
			for i < len(data)-1 && plainInString[data[i]] {
				i++
			}
		}
		switch c := data[i]; {
		case s.step >= afterMinus:
			s.step = numberStep(s.step, c)
			if s.step == afterValue {
				i-- // The byte that ends a number is not part of it.
			}
		case s.step >= inString:
			s.step = s.tokenStep(c)
		case isSpace(c):
		case c == '{' && s.step == topObject, (c == '{' || c == '[') && (s.step == value || s.step == valueOrClose):
			if len(s.open) == s.maxDepth {
				return ErrTooDeep
			}
			s.open = append(s.open, closing(c))
			s.step = keyOrClose
			if c == '[' {
				s.step = valueOrClose
			}
		case len(s.open) > 0 && c == s.open[len(s.open)-1] && (s.step == afterValue || s.step == keyOrClose || s.step == valueOrClose):
			s.open, s.step = s.open[:len(s.open)-1], afterValue
		default:
			s.step = s.structureStep(c)
		}
		if s.step == invalid {
			return ErrSyntax
		}
	}
	return nil
}

func (s *scanner) structureStep(c byte) step {
	switch {
	case (s.step == key || s.step == keyOrClose) && c == '"':
		s.afterString = colon
		return inString
	case s.step == colon && c == ':':
		return value
	case s.step == afterValue && c == ',' && len(s.open) > 0:
		if s.open[len(s.open)-1] == '}' {
			return key
		}
		return value
	case s.step != value && s.step != valueOrClose:
		return invalid
	}
	switch c {
	case '"':
		s.afterString = afterValue
		return inString
	case '-':
		return afterMinus
	case 't':
		s.word = "rue"
	case 'f':
		s.word = "alse"
	case 'n':
		s.word = "ull"
	default:
		return numberStep(afterMinus, c)
	}
	return inWord
}

func (s *scanner) tokenStep(c byte) step {
	switch {
	case s.step == inString && c == '"':
		return s.afterString
	case s.step == inString && c == '\\':
		return inEscape
	case s.step == inString && c >= ' ':
		return inString
	case s.step == inEscape && c == 'u':
		s.hex = 4
		return inHex
	case s.step == inEscape && bytes.IndexByte([]byte(`"\/bfnrt`), c) >= 0:
		return inString
	case s.step == inHex && (isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f'):
		s.hex--
		if s.hex > 0 {
			return inHex
		}
		return inString
	case s.step == inWord && c == s.word[0]:
		s.word = s.word[1:]
		if s.word != "" {
			return inWord
		}
		return afterValue
	}
	return invalid
}

func numberStep(at step, c byte) step {
	mayEnd := at == afterZero || at == inInteger || at == inFraction || at == inExponent
	switch {
	case at == afterMinus && c == '0':
		return afterZero
	case isDigit(c) && (at == afterMinus || at == inInteger):
		return inInteger
	case isDigit(c) && (at == afterPoint || at == inFraction):
		return inFraction
	case isDigit(c) && at >= afterE:
		return inExponent
	case c == '.' && (at == afterZero || at == inInteger):
		return afterPoint
	case c|0x20 == 'e' && mayEnd && at != inExponent:
		return afterE
	case at == afterE && (c == '+' || c == '-'):
		return afterExponentSign
	case mayEnd:
		return afterValue
	}
	return invalid
}

// closing returns the bracket that closes one. In ASCII it lies two places on.
func closing(bracket byte) byte { return bracket + 2 }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }
