package main

import (
	"bufio"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/rivo/uniseg"

	"github.com/warren-queue/warren/internal/human"
)

// column is a table's column, under its title.
type column struct {
	title   string
	numeric bool // aligned to the right
	prose   bool // cut short, and narrowed to fit a terminal
}

func words(title string) column  { return column{title: title} }
func number(title string) column { return column{title: title, numeric: true} }
func prose(title string) column  { return column{title: title, prose: true} }

const (
	widestProse    = 80
	narrowestProse = 12
	columnGap      = 2
	// rowsAtOnce is how many rows a table holds back to learn its widths.
	rowsAtOnce = 1000
)

// table aligns any number of rows in bounded memory. Its cells are safe for a terminal.
type table struct {
	out     *bufio.Writer
	screen  int // the terminal's width, or 0
	columns []column
	widths  []int
	held    [][]string
}

func newTable(out *bufio.Writer, screen int, columns []column) *table {
	t := &table{out: out, screen: screen, columns: columns, widths: make([]int, len(columns))}
	t.add(mapped(columns, func(c column) string { return c.title }))
	return t
}

func (t *table) add(cells []string) {
	for i, cell := range cells {
		if t.columns[i].prose {
			cells[i] = fit(human.Line(human.Cut(cell, widestProse)), widestProse)
		} else {
			cells[i] = human.Line(cell)
		}
		t.widths[i] = max(t.widths[i], width(cells[i]))
	}
	if t.held = append(t.held, cells); len(t.held) == rowsAtOnce {
		t.flush()
	}
}

func (t *table) flush() {
	t.narrow()
	for _, cells := range t.held {
		owed := 0 // spaces are written only before text, so that no line ends in them
		for i, cell := range cells {
			cell = fit(cell, t.widths[i])
			before, after := 0, t.widths[i]-width(cell)
			if t.columns[i].numeric {
				before, after = after, before
			}
			if owed += before; cell != "" {
				_, _ = t.out.WriteString(strings.Repeat(" ", owed) + cell) // the writer keeps its error
				owed = 0
			}
			owed += after + columnGap
		}
		_ = t.out.WriteByte('\n')
	}
	t.held = t.held[:0]
}

// narrow takes from the widest prose until the rows fit the screen.
func (t *table) narrow() {
	for t.screen > 0 {
		total, widest := -columnGap, -1
		for i, w := range t.widths {
			if total += w + columnGap; t.columns[i].prose && w > narrowestProse && (widest < 0 || w > t.widths[widest]) {
				widest = i
			}
		}
		if total <= t.screen || widest < 0 {
			return
		}
		t.widths[widest]--
	}
}

// width is the number of a terminal's cells that printable text takes.
func width(text string) int {
	if isASCII(text) {
		return len(text)
	}
	if start, cut := strings.CutSuffix(text, "…"); cut && isASCII(start) { // uniseg is slow, and long listings are full of these
		return len(start) + 1
	}
	return uniseg.StringWidth(text)
}

func isASCII[T string | []byte](text T) bool {
	for i := range len(text) {
		if text[i] >= 0x7f {
			return false
		}
	}
	return true
}

// fit cuts text to a width, ending it with an ellipsis.
func fit(text string, limit int) string {
	if width(text) <= limit {
		return text
	}
	end := 0
	for used, characters := 0, uniseg.NewGraphemes(text); characters.Next() && used+characters.Width() < limit; used += characters.Width() {
		_, end = characters.Positions()
	}
	return text[:end] + "…"
}

func comma[N int | int64](n N) string { return humanize.Comma(int64(n)) }
