package main

import (
	"bufio"
	"strings"
	"testing"
)

func TestTable(t *testing.T) {
	columns := []column{number("ID"), words("QUEUE"), prose("PAYLOAD")}
	for _, test := range []struct {
		name   string
		screen int
		rows   [][]string
		want   string
	}{
		{"wide characters take two cells", 0, [][]string{{"1", "邮件队列", "a"}, {"100", "é", ""}}, `
 ID  QUEUE     PAYLOAD
  1  邮件队列  a
100  é
`},
		{"a cell cannot break its row", 0, [][]string{{"1", "a\tb", "c\nd"}}, `
ID  QUEUE  PAYLOAD
 1  a\tb   c\nd
`},
		{"prose gives way to the screen", 25, [][]string{{"1", "q", strings.Repeat("x", 99)}, {"2", "q", strings.Repeat("名", 9)}}, `
ID  QUEUE  PAYLOAD
 1  q      xxxxxxxxxxxxx…
 2  q      名名名名名名…
`},
	} {
		t.Run(test.name, func(t *testing.T) {
			var text strings.Builder
			out := bufio.NewWriter(&text)
			table := newTable(out, test.screen, columns)
			for _, row := range test.rows {
				table.add(row)
			}
			table.flush()
			if err := out.Flush(); err != nil || "\n"+text.String() != test.want {
				t.Errorf("got\n%s(%v), want%s", &text, err, test.want)
			}
		})
	}
}
