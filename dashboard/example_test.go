package dashboard_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/warren-queue/warren/dashboard"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store/sqlite"
)

// roleOf stands for the application's own sessions.
func roleOf(r *http.Request) string {
	role, _, _ := r.BasicAuth()
	return role
}

func Example() {
	client, closeDB := exampleClient()
	defer closeDB()

	pages, err := dashboard.New(client, dashboard.Config{
		Authorize: func(r *http.Request) dashboard.Access {
			switch roleOf(r) {
			case "operator":
				return dashboard.Act
			case "support":
				return dashboard.Read
			}
			return dashboard.Deny
		},
	})
	check(err)
	mux := http.NewServeMux()
	mux.Handle("/admin/jobs/", http.StripPrefix("/admin/jobs", pages))

	fmt.Println(visit(mux, "support", "/admin/jobs/dead").Code)
	fmt.Println(visit(mux, "customer", "/admin/jobs/dead").Code)
	// Output:
	// 200
	// 403
}

func ExampleConfig_redact() {
	client, closeDB := exampleClient()
	defer closeDB()
	_, err := jobs.Define[string]("payments").Enqueue(context.Background(), client, "card 4242")
	check(err)

	pages, err := dashboard.New(client, dashboard.Config{
		Authorize: func(*http.Request) dashboard.Access { return dashboard.Read },
		Redact: func(r *http.Request, text dashboard.Text) string {
			if text.Queue == "payments" && roleOf(r) != "operator" {
				return "(hidden)"
			}
			return text.Value
		},
	})
	check(err)

	fmt.Println(strings.Contains(visit(pages, "operator", "/jobs/1").Body.String(), "card 4242"))
	fmt.Println(strings.Contains(visit(pages, "support", "/jobs/1").Body.String(), "card 4242"))
	// Output:
	// true
	// false
}

func visit(handler http.Handler, role, path string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	r.SetBasicAuth(role, "")
	handler.ServeHTTP(w, r)
	return w
}

func exampleClient() (*jobs.Client, func()) {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	db, err := sqlite.Open(context.Background(), filepath.Join(dir, "warren.db"))
	check(err)
	return jobs.NewClient(db), func() { check(db.Close()); check(os.RemoveAll(dir)) }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
