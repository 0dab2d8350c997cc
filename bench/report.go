package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// report renders a run as Markdown.
func report(p plan, host string, res *results) string {
	blocks := section("Rates", ratesTable(p, res), method(p))
	blocks = append(blocks, section("Skipped", bullets(res.skipped))...)
	blocks = append(blocks, section("Failed", bullets(res.failures))...)

	for _, c := range comparisons {
		blocks = append(blocks, section(c.title, verdictTable(c.judge(systems, p.workloads, res)))...)
	}
	for _, sys := range res.systems {
		if sys.warren {
			blocks = append(blocks, section("Against its own baselines: "+sys.name, verdictTable(judgeGoals(sys, p.workloads, res)))...)
		}
	}

	blocks = append(blocks, section("Set-up", bullets(setUp(host, res)))...)
	return strings.Join(blocks, "\n\n") + "\n"
}

func method(p plan) string {
	text := fmt.Sprintf("Jobs per second (wake: microseconds). Rounds: %d, of %s each; figures are medians.", p.rounds, p.window)
	if p.rounds < trustedRounds {
		text += fmt.Sprintf(" With fewer than %d rounds they are only a hint.", trustedRounds)
	}
	return text
}

func ratesTable(p plan, res *results) string {
	if len(res.systems) == 0 {
		return ""
	}
	header := []string{"workload"}
	for _, sys := range res.systems {
		header = append(header, sys.name)
	}
	lines := []string{tableRow(header...), "|---|" + strings.Repeat("--:|", len(res.systems))}
	for _, w := range p.workloads {
		row := []string{w.label()}
		for _, sys := range res.systems {
			row = append(row, formatSample(res.summary(sys.name, w.name)))
		}
		lines = append(lines, tableRow(row...))
	}
	return strings.Join(lines, "\n")
}

func verdictTable(verdicts []verdict) string {
	if len(verdicts) == 0 {
		return ""
	}
	lines := []string{
		tableRow("workload", "Warren", "against", "its figure", "ratio", "target", "result"),
		"|---|--:|---|--:|--:|--:|---|",
	}
	for _, v := range verdicts {
		ratio, result := "none", "**missed**"
		if v.subject.measured {
			// Rounded down, a near miss never looks equal to its target.
			ratio = fmt.Sprintf("%.2fx", math.Floor(v.ratio()*100)/100)
		}
		if v.met() {
			result = "met"
		}
		if len(v.absent) > 0 {
			result += " (without " + strings.Join(v.absent, ", ") + ")"
		}
		lines = append(lines, tableRow(v.name, formatSample(v.subject), v.baselineName,
			formatFigure(v.baseline), ratio, fmt.Sprintf("%gx", v.target), result))
	}
	return strings.Join(lines, "\n")
}

func setUp(host string, res *results) []string {
	items := slices.Concat([]string{host}, res.backends)
	for _, sys := range res.systems {
		items = append(items, fmt.Sprintf("%s: %s %s; %s", sys.name, sys.module, moduleVersion(sys.module), sys.settings))
	}
	return items
}

func formatSample(s sample) string {
	trouble := ""
	switch {
	case s.failed:
		trouble = "failed"
	case s.timedOut:
		trouble = "did not finish"
	}
	switch {
	case !s.measured:
		return trouble
	case trouble == "":
		return formatFigure(s.value)
	}
	return fmt.Sprintf("%s (%s)", formatFigure(s.value), trouble)
}

func formatFigure(value float64) string {
	if value < 10 {
		return strconv.FormatFloat(value, 'g', 3, 64)
	}
	return humanize.Comma(int64(math.Round(value)))
}

// section returns a heading and its blocks, or nothing if the body is empty.
func section(title, body string, notes ...string) []string {
	if body == "" {
		return nil
	}
	return append([]string{"## " + title, body}, notes...)
}

// bullets lists the first line of each item.
func bullets(items []string) string {
	var lines []string
	for _, item := range items {
		first, _, _ := strings.Cut(item, "\n")
		lines = append(lines, "- "+first)
	}
	return strings.Join(lines, "\n")
}

func tableRow(cells ...string) string {
	return "| " + strings.Join(cells, " | ") + " |"
}
