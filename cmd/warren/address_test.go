package main

import "testing"

func TestCommandsGetOnlyAPasswordThatTheyInherit(t *testing.T) {
	const inherited = "postgres://app:SECRET@inherited/shop"
	t.Setenv("WARREN_DB", inherited)
	for flag, want := range map[string]string{
		"":                              inherited,
		"postgres://db/shop":            "postgres://db/shop",
		"postgres://app:SECRET@db/shop": "postgres://app@db/shop",
		"postgresql://app:SECRET@a:1,b:2/shop?search_path=jobs":                 "postgresql://app@a:1,b:2/shop?search_path=jobs",
		"postgres://db:5432/shop?password=SECRET&sslmode=require&sslpassword=S": "postgres://db:5432/shop?sslmode=require",
		"postgres://app:SECRET/SECRET@db/shop":                                  "postgres://...",
		`host=db password = 'SEC \' RET' sslpassword=SEC\ RET dbname=shop`:      "host=db password='' sslpassword='' dbname=shop",
	} {
		if got, err := (&app{db: flag}).addressForCommands(); got != want || err != nil {
			t.Errorf("with --db %q commands get %q, %v; want %q", flag, got, err, want)
		}
	}
}
