package availability

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"unicode"
)

// WriteCSV writes the rows under a header that has the names of their JSON fields.
func (r Report) WriteCSV(w io.Writer, header bool) error {
	var records [][]string
	if header {
		records = append(records, []string{"cluster", "name", "availability", "upSeconds", "unplannedSeconds", "plannedSeconds", "unknownSeconds", "incidents"})
	}
	number := func(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
	for _, row := range r.Items {
		share := ""
		if row.Availability != nil {
			share = number(*row.Availability)
		}
		records = append(records, []string{
			textCell(row.Cluster), textCell(row.Name), share,
			number(row.Up), number(row.Unplanned), number(row.Planned), number(row.Unknown), strconv.Itoa(row.Incidents),
		})
	}
	return csv.NewWriter(w).WriteAll(records)
}

// textCell puts an apostrophe before whatever a spreadsheet would take for a formula.
// In many locales a semicolon begins a cell too. Unprintable characters are replaced.
// See https://owasp.org/www-community/attacks/CSV_Injection.
func textCell(name string) string {
	var cell strings.Builder
	begins := true
	for _, r := range name {
		if !unicode.IsPrint(r) {
			r = unicode.ReplacementChar
		}
		if begins && strings.ContainsRune("=+-@＝＋－＠", r) {
			cell.WriteByte('\'')
		}
		cell.WriteRune(r)
		begins = r == ';' || r == ',' || begins && (r == ' ' || r == '"')
	}
	return cell.String()
}
