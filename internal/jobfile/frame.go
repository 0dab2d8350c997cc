package jobfile

// frame finds where a JSON value ends, in input that comes piece by piece, at a
// fraction of the cost of a json.Decoder. It validates nothing, but stops at the
// usual signs of a line that was cut short, so that the rest is not waited for.
type frame struct {
	oneLine bool // stop at the end of the line

	depth             int
	inString, escaped bool
	last              byte // the last byte outside strings and white space
	afterCR           bool

	lines  int  // line ends passed
	spaced bool // it has white space outside strings
	closed bool // it ended with its closing bracket
}

// scan returns how many bytes of data belong to the value, and whether that is the end of it.
func (f *frame) scan(data []byte) (int, bool) {
	for i := 0; i < len(data); i++ {
		if f.inString {
			if i += f.scanString(data[i:]); i == len(data) {
				break
			}
			if f.inString = false; data[i] != '"' || f.depth == 0 {
				return i + 1, true
			}
			continue
		}
		c := data[i]
		if f.depth == 0 && f.last != 0 && (isSpace(c) || c == ',' || c == ']') { // after a number or a word
			return i, true
		}
		switch c {
		case '\r', '\n', ' ', '\t':
			if c == '\r' || c == '\n' && !f.afterCR {
				f.lines++
			}
			if f.spaced, f.afterCR = true, c == '\r'; f.oneLine && f.lines > 0 {
				return i + 1, true
			}
			continue
		case '"':
			f.inString = true
		case '{', '[':
			if f.depth++; f.depth > maxDepth || f.last != 0 && f.last != ':' && f.last != ',' && f.last != '[' {
				return i + 1, true
			}
		case '}', ']':
			if f.depth--; f.depth <= 0 {
				f.closed = true
				return i + 1, true
			}
		case 0:
			return i + 1, true
		}
		f.last, f.afterCR = c, false
	}
	return len(data), false
}

// scanString returns the index of the quote or control character that ends a string, or len(data).
func (f *frame) scanString(data []byte) int {
	escaped := f.escaped
	for i, c := range data {
		switch {
		case c > '"' && c != '\\':
			escaped = false
		case c < ' ', c == '"' && !escaped:
			f.escaped = false
			return i
		default:
			escaped = c == '\\' && !escaped
		}
	}
	f.escaped = escaped
	return len(data)
}
